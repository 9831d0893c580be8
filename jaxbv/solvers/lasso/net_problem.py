"""The elastic net on one design or its moments, with θ flat: what its solvers ask of the cost."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxbv.core.cost import Design, Moments, cost, zero_theta
from jaxbv.core.losses import LOGISTIC, POISSON, SOFTMAX, SQUARED, Loss
from jaxbv.core.penalty import Penalty, least_subgradient
from jaxbv.solvers.constant import start_of
from jaxbv.solvers.curvature import derivatives, with_least_curvature
from jaxbv.solvers.rowspace import intercept_alone

ROUNDINGS = 32  # that a gradient's sum may gather


class Point(NamedTuple):
    """One θ at one λ."""

    theta: Array  # (parameter,): class by class
    value: Array  # with the L1 part
    gradient: Array  # of the smooth part


class NetProblem:
    def __init__(self, data: Design | Moments, loss: Loss, penalty: Penalty, tol: Array) -> None:
        self.data, self.loss, self.penalty, self.tol = data, loss, penalty, tol
        if isinstance(data, Moments):  # whose y is centred already
            start, squares, self._slope_scale = jnp.zeros_like(data.xy), jnp.diag(data.xx), jnp.sqrt(data.yy)
        else:
            start, squares = _start(data, loss), data.columns**2 @ data.share
            slopes = jax.grad(lambda p: loss.fn(p, data.y).sum())(start @ data.columns)
            self._slope_scale = jnp.sqrt(jnp.sum(slopes**2 @ data.share))  # the RMS of ∂loss/∂prediction at the start
        self.shape, self.start = start.shape, start.ravel()
        self.eps = jnp.finfo(start.dtype).eps
        self.size = self.by_parameter(jnp.sqrt(squares))  # of each parameter's term; 0 for an empty one

    def by_parameter(self, by_term: Array) -> Array:
        """(term,) -> (parameter,)."""
        return jnp.broadcast_to(by_term, self.shape).ravel()

    def penalty_at(self, lam: Array) -> Penalty:
        """The weight of each parameter in the cost."""
        return Penalty(*(self.by_parameter(part) * (lam / self.data.m) for part in self.penalty))

    def point(self, theta: Array, lam: Array) -> Point:
        def smooth(theta: Array) -> Array:
            return cost(theta.reshape(self.shape), lam * self.penalty.l2[1:], self.data, self.loss)

        value, gradient = jax.value_and_grad(smooth)(theta)
        return Point(theta, value + self.penalty_at(lam).l1 @ jnp.abs(theta), gradient)

    def with_lam(self, point: Point, lam: Array, to: Array) -> Point:
        """The same θ at another λ, without a pass over the rows."""
        l1, l2 = self.penalty_at(to - lam)
        value = point.value + l1 @ jnp.abs(point.theta) + l2 @ point.theta**2 / 2
        return Point(point.theta, value, point.gradient + l2 * point.theta)

    def subgradient(self, point: Point, lam: Array) -> Array:
        return least_subgradient(point.theta, point.gradient, self.penalty_at(lam).l1)

    def tolerance(self, theta: Array, lam: Array) -> Array:
        """The subgradient below which a parameter has converged. It is less at a small λ, where the cost is flat."""
        wanted = self.tol * jnp.sqrt(self._slope_scale * jnp.minimum(self._slope_scale, lam / self.data.m))
        fitted = jnp.abs(theta) @ self.size if self.loss == SQUARED else 0
        rounding = ROUNDINGS * self.eps * (self._slope_scale + fitted)
        return jnp.where(self.size > 0, self.size * jnp.maximum(wanted + rounding, self.eps**3), jnp.inf)

    def excess(self, point: Point, lam: Array) -> Array:
        """(parameter,): the subgradient over its tolerance. The optimality conditions hold where none is above 1."""
        return jnp.abs(self.subgradient(point, lam)) / self.tolerance(point.theta, lam)

    def rounding(self, point: Point) -> Array:
        """A change in the cost that may be no more than rounding."""
        fitted = (jnp.abs(point.theta) @ self.size + self._slope_scale) ** 2 if self.loss == SQUARED else 0
        return self.eps**0.75 * jnp.abs(point.value) + ROUNDINGS * self.eps * fitted

    def hessian(self, theta: Array, parameters: Array) -> Array:
        """Of the mean loss, among these parameters."""
        data = self.data
        if isinstance(data, Moments):
            return data.xx[parameters][:, parameters]
        classes, terms = jnp.divmod(parameters, self.shape[-1])
        columns = data.columns[terms] * jnp.sqrt(data.share)
        if self.loss == SQUARED:
            return columns @ columns.T
        prediction = theta.reshape(self.shape) @ data.columns
        if self.loss == SOFTMAX:
            weighted = columns * jax.nn.softmax(prediction, axis=0)[classes]
            return jnp.where(classes[:, None] == classes, weighted @ columns.T, 0) - weighted @ weighted.T
        return (columns * _row_curvatures(prediction, data, self.loss)) @ columns.T

    @property
    def parameters(self) -> int:
        return math.prod(self.shape)


def _start(design: Design, loss: Loss) -> Array:
    if loss != POISSON:
        return start_of(design, loss).theta(design, len(design.columns))
    mean = intercept_alone(design)
    return zero_theta(design).at[0].set(jnp.log(jnp.where(mean > 0, mean, 1)))


def _row_curvatures(prediction: Array, design: Design, loss: Loss) -> Array:
    slope, second = derivatives(prediction, design.y, loss)
    return second if loss in (LOGISTIC, POISSON) else with_least_curvature(second, slope, prediction, design, loss)
