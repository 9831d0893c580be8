"""A chosen model's learning curve, for a plot."""

import numpy as np

from jaxbv.diagnosis.few_folds import MOST_FOLDS
from jaxbv.diagnosis.final_fit import ChosenModel
from jaxbv.diagnosis.forecast import Curve
from jaxbv.grid import folds
from jaxbv.inputs.options import Splitting
from jaxbv.sweeps import axes
from jaxbv.sweeps.running import run

MOST_GIVEN_FOLDS = 50


def learning_curve(model: ChosenModel) -> Curve:
    """The one that its forecast came from, or else one that is measured now."""
    if model.forecaster.curve is not None:
        return model.forecaster.curve
    problem, splits = model.problem, model.splits
    if len(splits) > MOST_GIVEN_FOLDS:
        fewer = Splitting(cv=MOST_FOLDS, seed=problem.fitting.init_seed)
        splits = folds.make(problem, fewer) if splits.leaves_one_out else folds.at_most(splits, MOST_GIVEN_FOLDS)
    sizes = axes.curve_sizes(problem, splits)
    sweep = run(problem, splits, model.models, np.array([model.lam]), sizes)
    val_error = np.where(sweep.failed, np.nan, sweep.mean_val)
    return Curve(sizes, sweep.mean_train.ravel(), val_error.ravel(), sweep.se.ravel())
