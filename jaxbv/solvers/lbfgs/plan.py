"""L-BFGS's performance settings for a task. They follow from its shapes, and do not change the minimum."""

import math
from typing import NamedTuple

import jax.numpy as jnp

from jaxbv.core.cost import Norms
from jaxbv.core.losses import LOGISTIC, SOFTMAX
from jaxbv.solvers import tiling
from jaxbv.solvers.curvature import MOST_COUPLED
from jaxbv.solvers.protocol import Task

# Work, in multiplications and additions at the speed of a large matrix product:
ROW_LOSS_FLOPS = 200
STEP_FLOPS = 3e6  # what any step costs
FACTORING_FLOPS = 10  # for each cube of a side
THIN_PRODUCT = 16  # with fewer outputs than this, a product takes about as long as with this many

FLOAT32_FLOPS = 3e7  # a step. Below it, float32 saves less than it takes to compile
CHEAP_HESSIAN = 4  # steps
BLOCK_DIAGONAL_COST = 3  # a block-diagonal Hessian helps little more than the Gram matrix, so it counts as dearer
GROUP_OUTPUTS, GROUP_LANES = 20, (2, 8)
MOST_HESSIAN_VALUES = 2**25


class LbfgsPlan(NamedTuple):
    lanes: int  # how many λ step together. Groups go from the largest λ down, each from where the last one ended
    tiles: int
    starts_from_gram: bool  # whether the Gram matrix stands in for the first Hessian
    hessian_steps: int | None  # how many steps cost as much as a Hessian. None if it would not fit in memory
    starts_in_float32: bool  # whether early steps are in float32


def plan_for(task: Task, terms: int) -> LbfgsPlan:
    """`terms` counts the intercept and the directions of the row space."""
    design, on_cpu = task.design, not task.conditions.accelerated
    lanes, classes, rows = len(task.lams), math.prod(design.y.shape[:-1]), len(design.share)

    def step_flops(lanes: int) -> float:
        outputs = lanes * classes
        return rows * (4 * terms * (outputs + THIN_PRODUCT) + ROW_LOSS_FLOPS * outputs) + STEP_FLOPS

    def tiles(lanes: int) -> int:
        return tiling.count_for(design, lanes * classes) if on_cpu else 1

    is_well_conditioned = task.loss in (LOGISTIC, SOFTMAX) and task.norms != Norms.UNEQUAL and task.conditions.penalised
    if not is_well_conditioned:
        return LbfgsPlan(lanes, tiles(lanes), False, 0, False)

    hessian_flops, hessian_values = _hessian_cost(rows, terms, classes)
    is_large = on_cpu and step_flops(lanes) > FLOAT32_FLOPS
    if is_large and hessian_flops > CHEAP_HESSIAN * step_flops(lanes):
        # Without frequent Hessians, a small λ takes many times the steps of a large one.
        fewest, most = GROUP_LANES
        lanes = min(lanes, most, max(math.ceil(GROUP_OUTPUTS / classes), fewest))
    hessian_steps = round(hessian_flops / step_flops(lanes)) if hessian_values <= MOST_HESSIAN_VALUES else None
    return LbfgsPlan(lanes, tiles(lanes), True, hessian_steps, is_large and design.columns.dtype == jnp.float64)


def _hessian_cost(rows: int, terms: int, classes: int) -> tuple[float, int]:
    """Its flops, weighed by how little it may help, and the values that it holds."""
    if classes * terms <= MOST_COUPLED or classes == 1:
        side, grams = classes * terms, classes * (classes + 1) // 2
        return 2 * rows * terms**2 * grams + FACTORING_FLOPS * side**3, side**2
    return BLOCK_DIAGONAL_COST * classes * (2 * rows * terms**2 + FACTORING_FLOPS * terms**3), classes * terms**2
