"""The solvers that `solver=` can name. A name stands for the first of its solvers that suits the loss."""

from jaxbv.solvers.direct import Direct
from jaxbv.solvers.lbfgs import Lbfgs
from jaxbv.solvers.protocol import Solver

SOLVERS: dict[str, tuple[Solver, ...]] = {
    "auto": (Direct(), Lbfgs()),
    "lbfgs": (Lbfgs(),),
}
