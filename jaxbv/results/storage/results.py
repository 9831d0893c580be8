"""The format of every kind of result but a diagnosis, under the rules in `models.py`."""

from jaxbv.data.given import GivenRows
from jaxbv.data.mapped import MappedRows
from jaxbv.data.problem import Problem
from jaxbv.data.rows import Rows
from jaxbv.data.source import DenseRows
from jaxbv.data.sparse_rows import SparseRows
from jaxbv.data.strata import Strata
from jaxbv.gradient_check.result import Counterexample, GradientCheck
from jaxbv.grid.splits import LeaveOneOut, Splits
from jaxbv.inputs.options import Fitting
from jaxbv.models.fitting import Choice
from jaxbv.results.decomposition import Decomposition
from jaxbv.results.model import Model
from jaxbv.results.simulation import Lowest, Simulation
from jaxbv.results.storage import models
from jaxbv.results.storage.codecs import TUPLES, VALUE, Codec, Record, dict_of, one_of
from jaxbv.results.storage.functions import code
from jaxbv.results.storage.models import COLUMNS, LEARNER, MODEL, MODELS, PARAMETER, TARGET
from jaxbv.results.sweep import Best, Sweep
from jaxbv.results.tuning import Tuning
from jaxbv.sweeps.metrics import Reading
from jaxbv.sweeps.simulation import Curves

SPARSE = Record(SparseRows, data=VALUE, indices=VALUE, indptr=VALUE, inputs=VALUE.at("columns"))
COUNTS = dict_of(Codec(lambda counts: SPARSE.write(SparseRows.of(counts)), lambda stored: SPARSE.read(stored).matrix))
# One record for each source of rows, a subclass before its base.
ROWS = one_of(
    given=Record(GivenRows, array=VALUE, X=code().at("given"), Xval=code().at("appended"), counts=COUNTS),
    mapped=Record(MappedRows, array=VALUE, constants=VALUE, appended=VALUE),
    dense=Record(DenseRows, array=VALUE, counts=COUNTS),
    sparse=SPARSE,
)
DATA = Record(
    Rows,
    X=ROWS.at("source"),
    y=VALUE,
    sample_weight=VALUE.at("w"),
    groups=VALUE,
    copies=VALUE,
    ordered=VALUE.at("is_time_ordered"),
)


OPTIONS = Record(
    Fitting,
    family=VALUE,
    model=one_of(code(), learner=LEARNER),
    seed=VALUE.at("init_seed"),
    solver=code(),
    steps=VALUE,
    batch_size=VALUE,
    scale=VALUE,
    intercept=VALUE,
    convention=VALUE,
    missing=VALUE,
    text=TUPLES,
    l1_ratio=VALUE,
    penalty_factor=VALUE,
    tol=VALUE,
    dtype=VALUE,
)
# The arguments of the call, encoded: what it takes to refit a model on all the rows.
PROBLEM = Record(
    Problem,
    columns=COLUMNS.at("encoder"),
    target=TARGET,
    options=OPTIONS.flat("fitting"),
    data=DATA.flat("data"),
    validation=DATA,
    varies=VALUE,
    keeps_scale=VALUE,
)

FOLDS = one_of(
    VALUE,  # a list of (train, val)
    leave_one_out=Record(LeaveOneOut, orders=VALUE, strata=Record(Strata, labels=VALUE, weights=VALUE)),
)
SPLITS = Record(
    Splits, lambda cls, _pairs, **more: cls(_pairs, **more), folds=FOLDS.at("_pairs"), repeats=VALUE, kind=VALUE
)

SWEEP = Record(
    Sweep,
    arguments=PROBLEM.at("problem"),
    models=MODELS.flat("models"),
    lams=VALUE,
    sizes=VALUE,
    splits=SPLITS,
    train_error=VALUE,
    val_error=VALUE,
    val_square=VALUE,
    status=VALUE,
    grad_norm=VALUE,
    scores=VALUE,
    metrics=dict_of(Record(Reading, higher_is_better=VALUE, is_root=VALUE)).at("readings"),
    theta=VALUE,
    devices=TUPLES,
    routes=TUPLES,
    extras=VALUE,
)
CHOICE = Record(
    Choice,
    arguments=PROBLEM.at("problem"),
    models=MODELS.flat("models"),
    lam=VALUE,
    val_error=VALUE,
    model=MODEL.at("fit"),
)
BEST = CHOICE.extended(Best, edge=VALUE, mean_terms_in_use=VALUE, target_val_error=VALUE)
TUNING = BEST.extended(Tuning, sweep=SWEEP)
DECOMPOSITION = Record(Decomposition, sweep=SWEEP, bias2=VALUE, variance=VALUE, noise=VALUE)
SIMULATION = Record(
    Simulation,
    models=MODELS.flat("models"),
    lams=VALUE,
    sizes=VALUE,
    rounds=VALUE,
    bias2=VALUE,
    variance=VALUE,
    noise=VALUE,
    se=VALUE,
    converged=VALUE,
    failed=VALUE,
    failures=VALUE,
    curves=Record(Curves, x=VALUE, truth=VALUE, mean=VALUE, fits=VALUE),
    misclassified=VALUE,
)

PYTREE = code()
COUNTEREXAMPLE = Record(Counterexample, theta=PYTREE, lam=VALUE, autodiff=PYTREE, analytic=PYTREE)
GRADIENT_CHECK = Record(
    GradientCheck,
    cost=VALUE,
    own_cost=VALUE,
    loss=VALUE,
    autodiff=PYTREE,
    analytic=PYTREE,
    numeric=PYTREE,
    wrong=VALUE,
    hint=VALUE,
    notes=VALUE,
    resolution=VALUE,
    counterexample=COUNTEREXAMPLE,
    leaves=VALUE,
)

# Whatever a user can hold, by the name that its pickle has.
KINDS = {
    "model": MODEL.extended(Model),
    "history": models.HISTORY,
    "learner": LEARNER,
    "mlp init": models.MLP_INIT,
    "mlp apply": models.MLP_APPLY,
    "sweep": SWEEP,
    "splits": SPLITS,
    "best": BEST,
    "tuning": TUNING,
    "decomposition": DECOMPOSITION,
    "simulation": SIMULATION,
    "simulation's best": Record(Lowest, degree=VALUE, width=VALUE, lam=VALUE, params=dict_of(PARAMETER), error=VALUE),
    "gradient check": GRADIENT_CHECK,
    "counterexample": COUNTEREXAMPLE,
}
