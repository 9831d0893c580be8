"""The compiled programs of `by_moments`: sum a segment's products, and fit one subset from such sums."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxbv.core.cost import Moments, cost, error
from jaxbv.core.losses import SQUARED
from jaxbv.features.design import TiledRows
from jaxbv.features.recentre import ShiftTable, raw_sums, recentre
from jaxbv.features.standardise import Monomials
from jaxbv.grid.linear.segments import Holding
from jaxbv.grid.outputs import Fits, Scores
from jaxbv.solvers.ridge import moments
from jaxbv.solvers.solution import Solution, norms, status_of


class Settings(NamedTuple):
    counts: tuple[int, ...]
    intercept: bool
    tridiagonal: bool
    downdate: bool  # whether each subset is the whole, less one row
    with_theta: bool
    solver: Any  # for a job with a penalty that is not plain ridge's


class Subset(NamedTuple):
    train: Holding
    val: Any  # likewise, or for leave-one-out the `TiledRows` to take from the whole
    refilling: Any  # (term + 1, term + 1): column j holds term j, as it fills its gaps, in the summed terms


class Shared(NamedTuple):
    sums: Any  # (segment, term + 1, term + 1)
    unit: Any
    builder: Any  # of monomials
    table: ShiftTable | None
    lams: Any
    tol: Any
    rounding: Any
    penalty: Any


def sum_segment(rows: TiledRows, shared: tuple[Array, Monomials], _: None) -> Array:
    return raw_sums(rows._replace(x=rows.x / shared[0]), shared[1].factors)


def sum_block(rows: TiledRows, shared: tuple[Array, Monomials], _: None) -> Array:
    return sum_segment(TiledRows(*(part[None] for part in rows)), shared, None)


def _total(holding: Holding, sums: Array) -> tuple[Array, Array]:
    """The sums of some rows, and the sizes of what was added or taken away for their diagonal."""

    def add(so_far: tuple[Array, Array], held: Holding) -> tuple[tuple[Array, Array], None]:
        (total, size), part = so_far, held.counts * sums[held.segments]
        return (total + part, size + jnp.abs(jnp.diag(part))), None

    return lax.scan(add, (jnp.zeros_like(sums[0]), jnp.zeros_like(sums[0, 0])), holding)[0]


def _ridges(bordered: Array, penalty: Array, settings: Settings) -> Array:
    thetas = []
    for count in settings.counts:
        slopes = moments.solve(bordered[:count, :count], penalty, settings.tridiagonal)
        if not settings.tridiagonal:  # chained, since batched LAPACK calls that run in parallel can hang
            bordered, slopes = lax.optimization_barrier((bordered + 0 * slopes[0, 0], slopes))
        thetas.append(jnp.pad(slopes, ((0, 0), (1, len(bordered) - count))))
    return jnp.stack(thetas)


def _paths(data: Moments, safe: Array, shared: Shared, settings: Settings) -> Solution:
    def of_model(count: Array) -> Solution:
        used = (jnp.arange(len(data.xy)) < count) & safe
        masked = data._replace(xx=jnp.where(used[:, None] & used, data.xx, 0), xy=jnp.where(used, data.xy, 0))
        return settings.solver.from_moments(masked, shared.lams, shared.penalty, shared.tol)._replace(history=None)

    return lax.map(of_model, jnp.array(settings.counts))


def fit_subset(subset: Subset, shared: Shared, settings: Settings) -> tuple[Fits, Scores, Array]:
    sums, unit, builder, table, lams, tol, input_error, penalty = shared
    train, summed = _total(subset.train, sums)
    if settings.downdate:
        val = sum_segment(subset.val, (unit, builder), None)
        train -= val
    else:
        val, _ = _total(subset.val, sums)
    if (refilling := subset.refilling) is not None:
        train, val = (refilling.T @ part @ refilling for part in (train, val))
        summed = (jnp.sqrt(summed) @ jnp.abs(refilling)) ** 2
    m, eps = train[0, 0], jnp.finfo(sums.dtype).eps
    allowed = moments.ACCURACY[sums.dtype.name] / eps
    centred = recentre(train / m, jnp.sqrt(summed / m), unit, builder, table, settings.intercept)
    means, first = centred.moments, jnp.arange(len(train) - 1) == 0

    # An empty term gets a unit diagonal, which leaves its θ at 0.
    xx, xy = means[:-1, :-1] + jnp.diag((centred.magnitude[:-1] == 0) & ~first), means[-1, :-1]
    bordered = jnp.where(first[:, None], xy, jnp.where(first, xy[:, None], xx))
    from_sums = jnp.linalg.norm(centred.magnitude[1:-1] ** 2) / allowed
    # A direction as small as the inputs' rounding may be none at all, which only `by_rows` can tell.
    from_inputs = jnp.sum((builder.factors.shape[1] * input_error / unit * centred.basis.gain[1 : 1 + len(unit)]) ** 2)
    least_ridge = lams[0] / m * (1 if penalty is None else penalty.l2[1:].min())
    safe = moments.is_safe(xx[1:, 1:], least_ridge, from_sums + from_inputs)
    bordered = jnp.where(safe, bordered, jnp.eye(len(first), dtype=sums.dtype))
    data = Moments(xx, xy, means[-1, -1], m)
    path = None if penalty is None else _paths(data, safe, shared, settings)
    theta = _ridges(bordered, lams / m, settings) if path is None else path.theta  # (model, lam, term)

    def errors_of(theta: Array, lam: Array) -> tuple[Array, ...]:
        value, gradient = jax.value_and_grad(cost)(theta, lam, data, SQUARED)
        # The residual as a combination of the raw terms and y, in which the validation sums are held.
        residual = centred.transform @ jnp.append(theta, -1)
        val_error = residual @ (val @ residual) / (2 * val[0, 0])
        train_error = error(theta, data, SQUARED)
        size = theta**2 @ centred.magnitude[:-1] ** 2 + centred.magnitude[-1] ** 2
        val_size = residual**2 @ jnp.diag(val) / val[0, 0]
        if settings.downdate:  # one row's residual needs no square of sums, and may be 0 by chance
            val_error, val_size = (residual @ val[0] / val[0, 0]) ** 2 / 2, 0 * val_size
        exact = (size <= 2 * allowed * train_error) & ~(val_size > 2 * allowed * val_error) & jnp.isfinite(val).all()
        return value, gradient, size, train_error, val_error, exact

    value, gradient, size, train_error, val_error, exact = jax.vmap(jax.vmap(errors_of), (0, None))(theta, lams)
    used = jnp.arange(len(first)) < jnp.array(settings.counts)[:, None, None]
    grad_norm = jax.vmap(norms)(jnp.where(used, gradient, 0))
    status = status_of(grad_norm <= tol * jnp.sqrt(size) * jnp.linalg.norm(centred.magnitude[:-1]), value)
    at_zero = jnp.stack([data.yy / 2, jnp.linalg.norm(xy)])[:, None] + 0 * value[0]
    history = jnp.stack([at_zero, jnp.stack([value[0], grad_norm[0]])])[None]
    solution = path or Solution(None, grad_norm, status, history if settings.with_theta else None)
    solution = solution._replace(theta=theta.at[..., 0].set(centred.y_mean) if settings.with_theta else None)
    fits = Fits(solution, train_error, centred.basis if settings.with_theta else None)
    return fits, Scores(val_error), safe & exact.all()
