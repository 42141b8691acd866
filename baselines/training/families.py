"""The architectures that a recipe can name, each with the objectives that it trains by."""

from typing import Any

from baselines.convlstm.predictor import ConvLstm, ScheduledSampling
from baselines.predictor import Predictor
from baselines.simvp.predictor import SimVp
from baselines.training.objective import Objective
from baselines.vptr.objectives import Reconstruction, TeacherForcing
from baselines.vptr.predictor import Vptr

_OWN_OBJECTIVES: dict[type[Predictor], dict[str, Any]] = {
    ConvLstm: {"scheduled_sampling": ScheduledSampling},
    SimVp: {},
    Vptr: {"reconstruction": Reconstruction, "teacher_forcing": TeacherForcing},
}
ARCHITECTURES = {kind.architecture: kind for kind in _OWN_OBJECTIVES}


def objectives_of(model: Predictor) -> dict[str, type[Objective]]:
    return {"rollout": Objective, **_OWN_OBJECTIVES[type(model)]}
