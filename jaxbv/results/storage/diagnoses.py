"""The format of a diagnosis and its parts, under the rules in `models.py`."""

from jaxbv.diagnosis.final_fit import ChosenModel, OutOfFold
from jaxbv.diagnosis.forecast import Curve, Forecast, Forecaster
from jaxbv.models.intervals import adding
from jaxbv.results.diagnosis import Diagnosis, Recommendation
from jaxbv.results.storage.codecs import TUPLES, VALUE, Codec, Record, dict_of, list_of, one_of
from jaxbv.results.storage.migrations import format_3_forecasts, format_3_intervals
from jaxbv.results.storage.models import MODEL, PARAMETER
from jaxbv.results.storage.results import CHOICE, DATA, SPLITS, SWEEP
from jaxbv.views.page import Table
from jaxbv.views.report.remedies import Remedy

FORECAST = Record(Forecast, rows=VALUE, error=VALUE, low=VALUE, high=VALUE)
LEARNING_CURVE = Record(Curve, rows=VALUE, train_error=VALUE, val_error=VALUE, se=VALUE)
FORECASTER = one_of(
    format_3_forecasts.FORECASTER,  # an earlier release's, whose forecasts stay as they were
    today=Record(Forecaster, known=FORECAST, trained_on=VALUE, gain_se=VALUE, curve=LEARNING_CURVE),
)
INTERVAL_METHODS = {3: format_3_intervals.added, 4: adding.added}  # by the format that brought each
INTERVAL_METHOD = Codec({method: key for key, method in INTERVAL_METHODS.items()}.get, INTERVAL_METHODS.get)
CHOSEN_MODEL = CHOICE.extended(
    ChosenModel,
    forecast=FORECASTER.at("forecaster"),
    splits=SPLITS,
    dropped=TUPLES,
    test_scores=VALUE,
    tested_model=MODEL.at("fitted"),
    non_negative=VALUE.at("is_non_negative"),
    out_of_fold=Record(OutOfFold, rows=VALUE, linear=VALUE),
    interval_method=INTERVAL_METHOD,
)
REMEDY = Record(
    Remedy,
    action=VALUE,
    gain=VALUE,
    se=VALUE,
    helps=VALUE,
    text=VALUE,
    params=dict_of(PARAMETER),
    state=VALUE,
)
RESULT = Codec(lambda result: result, lambda result: result)  # pickled as its own kind, so that one object stays one
DIAGNOSIS = Record(
    Diagnosis,
    verdict=VALUE,
    evidence=VALUE,
    cautions=VALUE,
    train_error=VALUE,
    val_error=VALUE,
    noise=VALUE,
    bias2=VALUE,
    variance=VALUE,
    scores=VALUE,
    baseline=VALUE,
    remedies=list_of(REMEDY),
    recommended=RESULT,
    flexible=RESULT,
    winner=RESULT,
    importance=VALUE,
    sweep=SWEEP,
    model=CHOSEN_MODEL.at("_own"),
    headline=VALUE.at("_headline"),
    next_step=VALUE.at("_next_step"),
    best_model=VALUE.at("_best_model"),
    settings=VALUE.at("_settings"),
    columns=Record(Table, header=VALUE, rows=VALUE).at("_columns"),
    column_groups=TUPLES.at("_column_groups"),
    coefficients=VALUE.at("_coefficients"),
    mean_fit_error=VALUE.at("_mean_fit_error"),
    test=DATA.at("_test"),
    name=VALUE.at("_name"),
    row_labels=VALUE.at("_row_labels"),
    test_labels=VALUE.at("_test_labels"),
    out_of_fold=VALUE.at("_linear_out_of_fold"),
)

KINDS = {
    "diagnosis": DIAGNOSIS,
    "recommendation": CHOSEN_MODEL.extended(Recommendation),
    "remedy": REMEDY,
    "forecast": FORECAST,
}
