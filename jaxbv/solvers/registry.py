"""The solvers that `solver=` can name. A name stands for the first of its solvers that suits the loss."""

from jaxbv.solvers.lbfgs.search import Lbfgs
from jaxbv.solvers.protocol import Solver
from jaxbv.solvers.ridge.direct import Direct

SOLVERS: dict[str, tuple[Solver, ...]] = {
    "auto": (Direct(), Lbfgs()),
    "lbfgs": (Lbfgs(),),
}
