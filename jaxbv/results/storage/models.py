"""The format of a model. Its file holds exactly this, so nothing here but a rule may hold a training row.

The keywords are the format: the names of arguments and attributes, and then the numbers that a model predicts with.
A new one needs a default in its class, and one that is dropped needs nothing. Classes and attributes may change
freely: `.at` gives an attribute's name where it differs from the keyword, and `.flat` hides a class.
"""

from dataclasses import replace
from typing import Any

from jaxbv.core.learner import Forward, Layers, Learner
from jaxbv.core.losses import BUILT_IN, SOFTMAX, Loss, built_in, huber, is_huber
from jaxbv.data.gaps import Filling
from jaxbv.data.timeline import Timeline
from jaxbv.features.design import DataShape
from jaxbv.grid.category_effects import CategoryEffects
from jaxbv.grid.predictor import HostPredictor, Predictor, Trend
from jaxbv.grid.sparse_line import SparseLine
from jaxbv.grid.text.tfidf import TfIdf
from jaxbv.grid.text.word_scores import WordScore
from jaxbv.inputs.encoding import Encoder
from jaxbv.inputs.target import Target
from jaxbv.models.estimator.family import Estimator, FittedEstimator
from jaxbv.models.estimator.grid import ParameterGrid
from jaxbv.models.family import Models
from jaxbv.models.fitting import Fit, History
from jaxbv.models.flexible import Flexible
from jaxbv.models.intervals.summary import CategoryFactor, Factor, Feature, NewValue, Reach, ResidualSummary
from jaxbv.models.network.family import LearningRates, Networks
from jaxbv.models.network.network import Architecture
from jaxbv.models.registry import FAMILIES
from jaxbv.models.rules.family import Rules
from jaxbv.models.rules.model import FittedRule, Places
from jaxbv.models.rules.outlook import Outlook, Rule
from jaxbv.models.trees.binning import Binning
from jaxbv.models.trees.ensemble import Ensemble
from jaxbv.models.trees.family import BoostedTrees
from jaxbv.models.trees.fitting import Plan
from jaxbv.models.trees.line import Line
from jaxbv.models.trees.model import Member, Trees
from jaxbv.results.storage.codecs import ARRAY, TUPLES, VALUE, Codec, Record, dict_of, list_of, one_of
from jaxbv.results.storage.functions import NAMED_FUNCTIONS, code
from jaxbv.solvers.solution import Status
from jaxbv.text.messages import quoted

_LINKS = quoted(name for name in NAMED_FUNCTIONS if name != "lost")
LINK = code(f"This model's inverse link is code, which its file must not hold. Pickle it, or use {_LINKS}.")


def _write_loss(loss: Loss) -> dict[str, Any]:
    if is_huber(loss):
        return {"name": "huber", "delta": loss.key}
    if loss in BUILT_IN:
        return {"name": loss.name, "softmax": loss == SOFTMAX}
    function, link = code().write(loss.fn), LINK.write(loss.inverse_link)
    return {"name": loss.name, "function": function, "inverse_link": link, "location": loss.location}


def _read_loss(stored: dict[str, Any]) -> Loss:
    if "function" not in stored:
        return huber(stored["delta"]) if "delta" in stored else built_in(stored["name"], stored["softmax"])
    return Loss(code().read(stored["function"]), LINK.read(stored["inverse_link"]), stored["name"], stored["location"])


LOSS = Codec(_write_loss, _read_loss)
STATUS = Codec(int, Status)
HISTORY = Record(History, cost=VALUE, grad_norm=VALUE)
TARGET = Record(Target, name=VALUE, names=TUPLES, loss=LOSS, classes=VALUE, logged=VALUE)
COLUMNS = Record(
    Encoder,
    names=TUPLES,
    named=VALUE,
    kinds=TUPLES,
    categories=TUPLES,
    takes_gaps=VALUE.at("fills"),
    medians=TUPLES.at("stand_ins"),
    gap_flags=TUPLES.at("flags"),
    row_shape=TUPLES,
    coded=TUPLES,
    was_sparse=VALUE,
)

MLP_INIT = Record(Layers, depth=VALUE)
MLP_APPLY = Record(Forward, activation=VALUE, dropout=VALUE)
LEARNER_CODE = code("This model's Learner is code, which its file must not hold. Pickle it, or store its .params.")
LEARNER = Record(
    Learner,
    init=one_of(LEARNER_CODE, mlp=MLP_INIT),
    apply=one_of(LEARNER_CODE, mlp=MLP_APPLY),
    penalised=LEARNER_CODE,
    stochastic=VALUE,
)
NETWORK = Record(
    Networks,
    architecture=Record(
        Architecture, learner=LEARNER, classes=VALUE, scales_inputs=VALUE, scales_y=VALUE, row_shape=TUPLES
    ).flat("architecture"),
)
ESTIMATOR_CODE = code("This model's estimator is code, which its file must not hold. Pickle it.")
PARAMETER = Codec(lambda value: value if type(value) in (bool, int, float) else code().write(value), code().read)
ESTIMATOR = Record(Estimator, estimator=ESTIMATOR_CODE, classes=VALUE, changes=dict_of(PARAMETER))
FAMILY_CODE = code("This model's family is code, which its file must not hold. Pickle it.")
NAMED_FAMILY = Codec(
    lambda family: family.name if family in FAMILIES.values() else FAMILY_CODE.write(family),
    lambda stored: FAMILIES[stored] if isinstance(stored, str) else FAMILY_CODE.read(stored),
)
FAMILY = one_of(
    NAMED_FAMILY,
    learning_rates=NETWORK.extended(LearningRates, width=VALUE),  # before its base
    network=NETWORK,
    trees=Record(BoostedTrees, plan=Record(Plan, rounds=TUPLES, has_line=TUPLES, shares=VALUE), trend=VALUE),
    flexible=Record(Flexible, name=VALUE, trend=VALUE),
    rules=Record(
        Rules,
        timeline=Record(Timeline, time=VALUE, step=VALUE, cycles=TUPLES, keys=TUPLES, is_in_days=VALUE),
        rules=list_of(Record(Rule, cycle=VALUE, span=VALUE, grows=VALUE, is_blend=VALUE), tuple),
    ),
    parameter_grid=ESTIMATOR.extended(ParameterGrid, params=dict_of(list_of(PARAMETER))),  # before its base
    estimator=ESTIMATOR,
)
MODELS = Record(Models, family=FAMILY, values=VALUE)  # the values are degrees, widths or rates

BOOSTED = Record(
    Member,
    line=Record(Line, mean=VALUE, gain=VALUE, coef=VALUE, intercept=VALUE),
    adds_to_line=VALUE,
    binning=Record(
        Binning,
        indicators=VALUE,
        category_feature=VALUE,
        category_bin=VALUE,
        ordered=VALUE,
        is_indicator=VALUE,
        edges=VALUE,
    ),
    ensemble=Record(
        Ensemble, baseline=VALUE, leaf_values=VALUE, tree=VALUE, feature=VALUE, right_bins=VALUE, left_leaves=VALUE
    ),
)
BLEND = Record(
    Trees, gaps=VALUE, members=list_of(BOOSTED, tuple), shares=VALUE, intercept=ARRAY, scaling=VALUE, pairs=TUPLES
)

TFIDF = Record(TfIdf, input=VALUE, idf=VALUE)
WORD_SCORE = Record(WordScore, tfidf=TFIDF.flat("tfidf"), weights=VALUE)
EFFECTS = Record(CategoryEffects, inputs=VALUE, effects=TUPLES, indicated=TUPLES, scores=list_of(WORD_SCORE, tuple))

TREND = Record(Trend, input=VALUE, middle=VALUE, slope=VALUE)
RULE = Record(  # the one predictor that holds targets: the latest of each unit
    FittedRule,
    places=Record(Places, time=VALUE, time_flag=VALUE, keys=TUPLES, step=VALUE).flat("places"),
    origin=VALUE,
    units=VALUE,
    outlook=Record(Outlook, last=VALUE, seasons=VALUE, growth=VALUE, past_growth=VALUE).flat("outlook"),
    least_count=VALUE,
)

FILLING = Record(Filling, inputs=VALUE, flags=VALUE, values=VALUE, is_flagged=VALUE)
# One record for each way to predict.
PREDICTOR = one_of(
    weights=Record(
        Predictor,
        lambda cls, **values: cls(builder=None, **values),  # which comes from the model's family
        shape=Record(DataShape, layout=TUPLES, rows=VALUE, squared=VALUE).flat("data_shape"),
        origin=VALUE,
        basis=TUPLES,
        weights=VALUE,
        filling=FILLING,
        inputs=VALUE,
        effects=EFFECTS,
        pairs=TUPLES,
        trend=TREND,
    ),
    sparse_line=Record(
        SparseLine, basis=TUPLES, weights=VALUE, filling=FILLING, coded=TUPLES, weightings=list_of(TFIDF, tuple)
    ),
    function=Record(
        HostPredictor,
        effects=EFFECTS,
        trend=TREND,
        function=one_of(
            FAMILY_CODE,
            trees=BLEND,
            rule=RULE,
            estimator=Record(FittedEstimator, estimator=ESTIMATOR_CODE, classes=VALUE, columns=VALUE),
        ),
    ),
)
FEATURE = Record(Feature, input=VALUE, second_input=VALUE, multiple=VALUE)
SCALE_FACTOR = Record(Factor, feature=FEATURE.flat("feature"), knots=VALUE, logs=VALUE)
RESIDUALS = Record(
    ResidualSummary,
    factors=list_of(SCALE_FACTOR),
    normal_scores=VALUE,
    quantiles=VALUE,
    category_factors=list_of(Record(CategoryFactor, column=VALUE, categories=TUPLES, values=VALUE), tuple),
    reaches=list_of(Record(Reach, input=VALUE, low=VALUE, high=VALUE, deviation=VALUE), tuple),
    new_values=list_of(Record(NewValue, column=VALUE, deviation=VALUE), tuple),
    is_rooted=VALUE,
    is_whole=VALUE,
)


def _with_builder(cls: type, models: Any, predictor: Any, **values: Any) -> Any:
    if isinstance(predictor, Predictor):
        predictor = replace(predictor, builder=models.family.builder(models.top, predictor.data_shape))
    return cls(models=models, predictor=predictor, **values)


MODEL: Record = Record(
    Fit,
    _with_builder,
    models=MODELS.flat("models"),
    lam=VALUE,
    l1_ratio=VALUE,
    theta=VALUE,
    status=STATUS,
    grad_norm=VALUE,
    history=HISTORY,
    device=VALUE,
    columns=COLUMNS.at("encoder"),
    preparation=TUPLES,
    target=TARGET,
    predictor=PREDICTOR,
    non_negative=VALUE.at("is_non_negative"),
    residuals=RESIDUALS,
    rare=TUPLES,
    for_known_units=Codec(lambda fit: MODEL.write(fit), lambda stored: MODEL.read(stored)),
)
