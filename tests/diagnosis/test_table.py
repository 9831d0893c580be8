"""Gains, parts, forecasts and cautions, read from tables that are written by hand. Nothing is fitted."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from jaxbv.data.problem import Problem
from jaxbv.diagnosis import cautions, choice, forecast, parts
from jaxbv.diagnosis.case import Case
from jaxbv.diagnosis.table import ROW_LOSSES, Candidate, Table
from jaxbv.grid.splits import Splits
from jaxbv.inputs.options import Fitting
from jaxbv.models.family import Models
from jaxbv.models.polynomial import POLYNOMIALS
from jaxbv.models.trees.family import BoostedTrees
from jaxbv.sweeps.errors import SweepErrors

ROWS = 200  # that train, and as many more validate
EVEN = np.tile([0.5, 1.5], ROWS // 2)  # each row's loss, over the mean


def table_of(train, val, lams=(0.0,), family=POLYNOMIALS, rows=ROWS, shape=EVEN, columns=1, loss="squared"):
    """`train` and `val` are (degree, lam)."""
    train, val = (np.array(errors, float).reshape(-1, len(lams), 1, 1) for errors in (train, val))
    X = np.random.default_rng(0).normal(size=(2 * ROWS, columns))
    problem = Problem.of(X, np.arange(2 * ROWS) % 2, Fitting(loss=loss))
    splits = Splits([(ROWS + np.arange(rows), np.arange(ROWS))])
    models, losses = Models(family, 1 + np.arange(len(val))), val[..., 0] * np.append(shape, np.full(ROWS, np.nan))
    grid = SweepErrors(
        problem=problem,
        models=models,
        lams=np.array(lams),
        sizes=splits.train_rows,
        splits=splits,
        train_error=train,
        val_error=val,
        val_square=None,
        status=np.zeros(val.shape, np.int8),
        grad_norm=0 * val,
        scores={},
        readings={},
        theta=None,
        devices=(),
        routes=(),
        extras={ROW_LOSSES: losses},
    )
    return Table(Case(problem, splits, models.one(0), lams[0], 0), grid)


def least_squares(mean_fit_errors, terms):
    """By its closed forms."""
    free = 1 - np.array(terms) / ROWS
    return table_of(mean_fit_errors * free, mean_fit_errors / free)


def forecaster_of(model, tuned=False):
    return forecast.from_gap(model, parts.mean_fit_error(model.table), tuned)


def test_a_gains_standard_error_is_that_of_the_paired_losses():
    table = table_of([1, 1], [3, 2])
    assert_allclose(table.best.gain_over(table.own), [1, EVEN.std(ddof=1) / np.sqrt(ROWS)])


def test_an_error_from_easy_rows_is_corrected_to_all():
    table = table_of([1], [1])
    assert_allclose(table.comparable_with(6.0, 4 * table.own.losses).val, 1.5)


def test_the_gap_gives_the_mean_fits_error():
    assert_allclose(parts.mean_fit_error(least_squares([3, 1, 1], [2, 20, 150])).ravel(), [3, 1, 1])
    assert_allclose(parts.mean_fit_error(table_of([0.3], [0.5], loss="logistic")), 0.4)


def test_a_degree_that_runs_wild_or_interpolates_has_only_variance():
    assert_allclose(parts.mean_fit_error(table_of([1, 0.9, 0], [1, 1e4, 50]), floor=1), 1)


@pytest.mark.parametrize(("floor", "moved"), [(1, 3 * 0.5 / np.sqrt(ROWS - 1)), (5.95, 0.05), (6, 0)])
def test_the_unsure_part_of_a_gap_is_bias_up_to_that_in_sight(floor, moved):
    assert_allclose(parts.cautious_mean_fit_error(table_of([4], [9]), floor), 6 + moved)


def test_a_gap_that_one_row_makes_does_not_outweigh_a_large_bias():
    table = table_of([0.42], [1], shape=np.append(np.full(ROWS - 1, 0.45), 0.45 + 0.55 * ROWS))
    cautious = parts.cautious_mean_fit_error(table, floor=0.3).item()
    assert parts.mean_fit_error(table) - 0.3 < 1 - parts.mean_fit_error(table)
    assert cautious - 0.3 > 1 - cautious


def test_halves_stand_in_for_the_gap_of_a_model_that_is_no_smoother():
    table = replace(table_of([0], [2], family=BoostedTrees()), variance_by_halves={(0, 0): 0.8})
    assert_allclose(parts.mean_fit_error(table), 1.2)


def test_halves_cap_the_variance_of_simpler_models_on_later_rows():
    table = replace(table_of([1, 1, 1], [9, 4, 16]), variance_by_halves={(1, 0): 0.5})
    assert_allclose(parts.mean_fit_error(table).ravel(), [8.5, 3.5, 2])


@pytest.mark.parametrize(
    ("terms", "by_other_family", "by_residuals", "floor"),
    [
        (160, np.inf, np.inf, 1),
        (195, np.inf, np.inf, 0.4 * 40),
        (0, 0.7, np.inf, 0.7),
        (0, 0.1, np.inf, 0.4),
        (0, 1, 0.1, 0.1),
    ],
)
def test_only_ample_residuals_take_the_floor_far_below_the_best_error(terms, by_other_family, by_residuals, floor):
    best = least_squares([1], [terms]).best
    assert parts.noise_floor(best, best.val_error, by_other_family, by_residuals) == pytest.approx(floor)


@pytest.mark.parametrize("terms", [10, 100, 180])
def test_the_forecast_of_least_squares_is_its_closed_form(terms):
    model = least_squares([1], [terms]).own
    ahead = forecaster_of(model)
    assert_allclose(ahead([ROWS, 4 * ROWS, 1e300]).error, [model.val_error, 1 / (1 - terms / 4 / ROWS), 1], rtol=1e-6)
    at = ahead(777)
    assert at.low < at.error < at.high and ahead.rows_for(at.error) in (777, 778) and ahead.rows_for(0.99) is None


def test_with_more_rows_a_lam_acts_like_a_smaller_one_and_a_higher_degree_can_pay():
    table = table_of([1, 2, 5], [1, 2, 5], lams=(0.0, 10.0, 40.0))
    assert_allclose(forecaster_of(Candidate(table, (0, 2)))([ROWS, 4 * ROWS, 1e9]).error, [5, 2, 1], rtol=1e-4)
    line = least_squares([1.5, 1], [0, 100]).best
    assert_allclose([forecaster_of(line, tuned)(4 * ROWS).error for tuned in (False, True)], [1.5, 8 / 7])


def test_a_measured_curve_is_carried_on():
    def at(growth):
        return 0.4 + 0.6 * growth**-0.6

    *smaller, model = (table_of([0], [at(k)], rows=int(k * ROWS)).own for k in (1 / 4, 1 / 2, 1))
    later = forecast.from_curve(model, smaller)(4 * ROWS)
    assert later.low < at(4) < later.high < 1 and later.error == pytest.approx(at(4), rel=0.1)


@pytest.mark.parametrize(("lag", "past_the_rows", "degree"), [(0.01, 0, 2), (0.05, 0, 3), (0.05, 1, 2)])
def test_a_higher_degree_needs_a_lead_beyond_luck_and_beyond_its_risk(lag, past_the_rows, degree):
    table = table_of([3, 0.9, 0.8], [3, 1 + lag, 1])
    table.row_losses[1, 0, :ROWS] = EVEN[::-1] + lag  # so the paired standard error is 0.07
    found = choice.choose([table], [], lambda *_: np.array([[0], [0], [past_the_rows]]))
    assert found.recommended.models.top == degree


def test_a_few_rows_that_carry_the_error_are_named():
    plain, spoilt = (table_of([1], [1], shape=EVEN + wild * (np.arange(ROWS) == 7)).own for wild in (0, 1000))
    (caution,) = cautions.few_rows(spoilt, spoilt, spoilt)
    assert caution.rows.tolist() == [7] and caution.are_suspect and not list(cautions.few_rows(plain, plain, plain))
