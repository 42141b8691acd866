"""The benchmark's scores as a `torchmetrics.Metric`, for a training loop."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from benchmark.errors import Refusal
from benchmark.files.frames import are_levels
from benchmark.metrics.conventions import STANDARD, choose_conventions, split_names
from benchmark.metrics.functional import checked_pair
from benchmark.metrics.measures import FrameComparison
from benchmark.metrics.ranges import OVERSHOOT_SHARE, RangeWatch, on_device, tally_range

try:
    from torchmetrics import Metric
except ModuleNotFoundError as error:
    raise ImportError("FrameScores needs torchmetrics: pip install torchmetrics") from error


def _add(states: Tensor) -> Tensor:
    return states.cpu().view(torch.float64).sum(0).view(torch.int64).to(states.device)


class FrameScores(Metric):
    """The standard scores of all the frames that it has been given, as `evaluate` computes them.

    `update` takes `(..., C, H, W)` frames, as uint8 or as floats on [0, 1]. `compute` gives the
    mean of each score by its key, over all processes.
    """

    is_differentiable = full_state_update = False
    totals: Tensor

    def __init__(
        self,
        metrics: str | Iterable[str] | None = None,
        allow_overshoot: bool = False,
        **keywords: Any,
    ) -> None:
        super().__init__(**keywords)
        names = None if metrics is None else split_names(metrics)
        (standard,) = choose_conventions([STANDARD], names)
        if standard.of_clips:
            raise Refusal(
                f"{standard.of_clips[0]} is not a score of one frame; use benchmark.score"
            )
        self.measures = standard.measures
        self.allow_overshoot = allow_overshoot
        # Each score's sum, then the frames, their values, and those of them far outside [0, 1].
        # They are float64, stored as its bits, since not every device has that type.
        self.add_state("totals", torch.zeros(len(self.measures) + 3, dtype=torch.int64), _add)

    @torch.no_grad()
    def update(self, prediction: Tensor, target: Tensor) -> None:
        prediction, target = checked_pair(prediction, target, self.measures)
        # As `(clips, frames, C, H, W)`, because each clip's truth is 8-bit or finer as a whole.
        clips = len(target) if target.ndim > 3 else 1
        x, y = (
            on_device(each, prediction.device, subject).reshape(clips, -1, *each.shape[-3:])
            for each, subject in ((prediction, "the prediction"), (target, "the target"))
        )
        _, _, values, _, far_outside = tally_range(x, "the prediction")
        coarse = [True] * clips
        if target.is_floating_point():
            RangeWatch("the target", y.numel()).add(y)
            coarse = are_levels(y, torch.finfo(target.dtype).eps).flatten(1).all(1).tolist()
        sums = np.zeros(len(self.measures))
        for is_coarse in set(coarse):
            chosen = [index for index, each in enumerate(coarse) if each == is_coarse]
            p, t = (each if len(chosen) == clips else each[chosen] for each in (x, y))
            levels = None if is_coarse else [False, False]
            compared = FrameComparison([p.flatten(0, 1)], t.flatten(0, 1), "", levels)
            compared.start(self.measures.values())
            sums += [compared.measure(each).sum() for each in self.measures.values()]
        new = torch.from_numpy(np.append(sums, [clips * x.shape[1], values, far_outside]))
        self.totals = _add(torch.stack([self.totals, new.view(torch.int64).to(self.totals.device)]))

    def compute(self) -> dict[str, Tensor]:
        *sums, frames, values, far_outside = self.totals.cpu().view(torch.float64)
        if far_outside > OVERSHOOT_SHARE * values and not self.allow_overshoot:
            raise Refusal(
                f"{far_outside / values:.0%} of the predicted values lie far outside [0, 1]; "
                "rescale them, or pass allow_overshoot=True to clamp"
            )
        return {key: total / frames for key, total in zip(self.measures, sums, strict=True)}
