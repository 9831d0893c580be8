"""The name under which each part of a result is stored.

A name here, and the names of its type's attributes, are the format. A new field needs a default. Any other change
needs a new format number, and a migration in `storage.restore`.
"""

from jaxbv.core.learner import Forward, Layers, Learner
from jaxbv.diagnosis.decomposition import Components
from jaxbv.diagnosis.forecast import Advice, Forecast, Forecaster
from jaxbv.diagnosis.parts import Parts
from jaxbv.diagnosis.remedies import Change, Effect
from jaxbv.diagnosis.rivals import Rival
from jaxbv.diagnosis.survey import Survey
from jaxbv.diagnosis.tally import Tally
from jaxbv.diagnosis.verdict import Judgement
from jaxbv.diagnosis.wide import Wide
from jaxbv.features.family import Setting
from jaxbv.features.network import Networks
from jaxbv.grid.gaps import Filling
from jaxbv.grid.job import Room
from jaxbv.grid.splits import LeaveOneOut, Splits, Strata
from jaxbv.inputs.encoding import Encoder
from jaxbv.inputs.options import Fitting
from jaxbv.inputs.target import Target
from jaxbv.results.decomposition import Decomposition
from jaxbv.results.diagnosis import Diagnosis, Recommendation
from jaxbv.results.gradient_check import Counterexample, GradientCheck
from jaxbv.results.model import Model
from jaxbv.results.network_diagnosis import NetworkDiagnosis
from jaxbv.results.simulation import Simulation
from jaxbv.results.sweep import Best, Sweep
from jaxbv.results.tree_check import TreeCheck
from jaxbv.results.tuning import Tuning
from jaxbv.study.errors import SweepErrors
from jaxbv.study.fitting import Choice, Fit, History, Predictor
from jaxbv.study.metrics import Reading
from jaxbv.study.problem import Data, Models, Problem
from jaxbv.study.simulation import Curves
from jaxbv.study.tree_trials import LeafTrial
from jaxbv.views.remedies import Remedy

KINDS: dict[str, type] = {
    "model": Model,
    "sweep": Sweep,
    "best": Best,
    "tuning": Tuning,
    "decomposition": Decomposition,
    "diagnosis": Diagnosis,
    "recommendation": Recommendation,
    "gradient check": GradientCheck,
    "counterexample": Counterexample,
    "tree check": TreeCheck,
    "leaf trial": LeafTrial,
    "simulation": Simulation,
    "curves": Curves,
    "remedy": Remedy,
    "forecast": Forecast,
    "history": History,
    "splits": Splits,
    "leave one out": LeaveOneOut,
    "strata": Strata,
    "encoder": Encoder,
    "target": Target,
    "fitting": Fitting,
    "data": Data,
    "problem": Problem,
    "models": Models,
    "room": Room,
    "rival": Rival,
    "wide": Wide,
    "setting": Setting,
    "reading": Reading,
    "filling": Filling,
    "predictor": Predictor,
    "fit": Fit,
    "choice": Choice,
    "sweep errors": SweepErrors,
    "survey": Survey,
    "tally": Tally,
    "parts": Parts,
    "forecaster": Forecaster,
    "advice": Advice,
    "effect": Effect,
    "change": Change,
    "judgement": Judgement,
    "components": Components,
    "network diagnosis": NetworkDiagnosis,
    "networks": Networks,
    "learner": Learner,
    "layers": Layers,
    "forward": Forward,
}
