"""One measurement that needs a new process. Prints seconds, peak memory in GiB, and a figure to compare."""

import resource
import sys
import time

import numpy as np
from workloads import COURSE_GRID, LassoPath, Logistic, Probe, Ridge, dam

# scikit-learn's answer at λ = 0 is not the least in norm. On two rows, it scales up a constant square's rounding error.
COMPARED = np.s_[:, 1:, 2:]


def course_in_jaxbv(path: str | None) -> float:
    import jaxbv

    X, y, Xval, yval = dam(path)
    in_file_order = [np.split(np.arange(len(y) + len(yval)), [len(y)])]
    return jaxbv.sweep(np.r_[X, Xval], np.r_[y, yval], cv=in_file_order, **COURSE_GRID).val_error[COMPARED].sum()


def course_in_sklearn(path: str | None) -> float:
    from peers import Ridge, features, make_pipeline

    X, y, Xval, yval = dam(path)
    errors = np.empty((2, *map(len, COURSE_GRID.values())))
    for at in np.ndindex(errors.shape[1:]):
        degree, lam, size = (values[i] for values, i in zip(COURSE_GRID.values(), at, strict=True))
        model = make_pipeline(features(degree), Ridge(alpha=lam)).fit(X[:size], y[:size])
        errors[:, *at] = np.mean((model.predict(X[:size]) - y[:size]) ** 2), np.mean((model.predict(Xval) - yval) ** 2)
    return errors[1][COMPARED].sum() / 2


def main(name: str, seed: str, *given: str) -> None:
    if name.startswith("course"):
        seconds, figure = 0.0, (course_in_jaxbv if name == "course-jaxbv" else course_in_sklearn)(*given or [None])
    else:
        from jaxbv import sweep

        workload = {"logistic": Logistic, "probe": Probe, "lasso": LassoPath}.get(name, Ridge)(*map(int, given))
        options = {
            "lbfgs": {"solver": "lbfgs"},
            "loo": {"degrees": [3], "sizes": None, "cv": "loo", "scale": False},
        }.get(name, {})
        X, y = workload.data(int(seed))
        grid = workload.grid_for(X, y) if name == "lasso" else workload.grid
        start = time.perf_counter()
        figure = sweep(X, y, **grid | options).mean_val.min()
        seconds = time.perf_counter() - start
    print(seconds, peak_gib(), figure)


def peak_gib() -> float:
    if sys.platform == "linux":  # getrusage would count the parent's peak too
        with open("/proc/self/status") as status:
            return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 2**20
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**30


if __name__ == "__main__":
    main(*sys.argv[1:])
