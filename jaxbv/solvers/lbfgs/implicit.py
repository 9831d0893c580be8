"""The minimising θ as a differentiable function: its derivative comes from the gradient being zero there."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array

from jaxbv.core.arithmetic import usual_arithmetic
from jaxbv.core.cost import Design, Norms, cost
from jaxbv.core.losses import SOFTMAX, Loss
from jaxbv.features import rounding
from jaxbv.solvers.lbfgs.search import Lbfgs
from jaxbv.solvers.protocol import Task
from jaxbv.solvers.solution import Status


@partial(jax.custom_jvp, nondiff_argnums=(2,))
def minimiser(lam: Array, design: Design, loss: Loss) -> Array:
    """θ for one λ a penalised column, or NaN if no minimum was found."""
    theta, status = search(lam, design, loss)
    return jnp.where((status == Status.CONVERGED.value) & (lam >= 0).all(), theta, jnp.nan)


def search(lam: Array, design: Design, loss: Loss) -> tuple[Array, Array]:
    """The solver's last θ, and its status."""
    columns = design.columns
    eps = jnp.finfo(columns.dtype).eps
    # Dividing a column by √λ turns its λ into 1. Beside penalised columns, one with λ = 0 gets a negligible λ.
    mean = jnp.where(columns[0].any(), columns[1:] @ (design.share * columns[0]), 0)
    centred = columns[1:] - mean[:, None] * columns[0]
    variance = centred**2 @ design.share
    varies = variance > (16 * eps * mean) ** 2
    penalised = (lam > 0).any()
    root = jnp.sqrt(jnp.where(lam > 0, lam, jnp.where(penalised & varies, eps**1.5 * design.m * variance, 1)))
    problem = design._replace(columns=columns.at[1:].set(jnp.where(varies[:, None], centred / root[:, None], 0)))
    offset = jnp.sum(design.share * columns[0] * design.y) if loss.location else 0
    problem = problem._replace(y=design.y - offset * columns[0])

    stored_error = (rounding.DOUBLE_ERROR if columns.dtype == jnp.float64 else rounding.SINGLE_ERROR) * eps
    error = jnp.minimum(stored_error * jnp.abs(mean), rounding.LARGEST_ERROR * jnp.sqrt(variance))
    moved = rounding.of_terms(jnp.transpose, problem.columns.T, design.share, jnp.pad(error / root, (1, 0)))
    most_rank = jnp.sum(design.share > 0) - columns[0].any()
    tol = jnp.asarray(1e-10 if columns.dtype == jnp.float64 else 1e-5, columns.dtype)
    solution = Lbfgs().solve(
        Task(problem, penalised.astype(columns.dtype)[None], loss, tol, Norms.UNEQUAL, most_rank, moved)
    )
    slopes = solution.theta[0, ..., 1:] / root
    theta = jnp.concatenate([(solution.theta[0, ..., 0] + offset - slopes @ mean)[..., None], slopes], axis=-1)
    return theta, solution.status[0]


@minimiser.defjvp
@usual_arithmetic()  # this rule is traced later, outside the caller's scope
def _minimiser_jvp(loss: Loss, primals: tuple[Array, Design], tangents: tuple[Array, Design]) -> tuple[Array, Array]:
    lam, design = primals
    theta = minimiser(lam, design, loss)
    # The same model about the columns' means, where the Hessian does not lose its digits to a far origin.
    ones = design.columns[0]
    mean = jax.lax.stop_gradient(design.columns @ (design.share * ones)).at[0].set(0)

    def gradient(centred: Array, lam: Array, design: Design) -> Array:
        return jax.grad(cost)(centred, lam, design._replace(columns=design.columns - mean[:, None] * ones), loss)

    centred = theta.at[..., 0].add(theta @ mean)
    hessian = jax.jacfwd(gradient)(centred, lam, design)
    if loss == SOFTMAX:  # hold the sum of the classes' columns of θ at zero
        hessian += jnp.trace(hessian, axis1=0, axis2=2)[None, :, None, :] / len(theta) ** 2
    hessian = hessian.reshape(theta.size, theta.size)
    hessian += jnp.diag(jnp.broadcast_to((jnp.arange(len(mean)) == 0) & ~ones.any(), theta.shape).ravel())
    factor = jnp.linalg.cholesky(hessian)
    # A singular Hessian means that θ is not unique and has no derivative. NaN in θ reaches the result the same way.
    is_invertible = jnp.all(jnp.diag(factor) ** 2 > 64 * jnp.finfo(theta.dtype).eps * jnp.diag(hessian))
    gradient_change = jax.jvp(partial(gradient, centred), primals, tangents)[1]
    change = -jax.scipy.linalg.cho_solve((factor, True), gradient_change.ravel()).reshape(theta.shape)
    change *= jnp.where(is_invertible & jnp.isfinite(theta).all(), 1, jnp.nan)
    return theta, change.at[..., 0].add(-(change @ mean))
