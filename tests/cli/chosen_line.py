"""A stand-in for a diagnosis's winner, so that tests of saving and predicting wait for no diagnosis."""

from functools import cache

import numpy as np

import jaxbv
from jaxbv.diagnosis.final_fit import ChosenModel


@cache
def line(loss):
    swept = jaxbv.sweep(np.arange(40.0), np.arange(40) % 2, degrees=[1], lams=[1e-6], loss=loss)
    best = swept.best()
    return ChosenModel(best.problem, best.models, best.lam, best.val_error, forecaster=None, splits=swept.splits)
