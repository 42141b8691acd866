"""Frame prediction: the first frames of a clip go in, and the rest are scored."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from benchmark.data.clips import Frames
from benchmark.errors import Refusal
from benchmark.tasks.frame_scorer import FrameScorer
from benchmark.tasks.task import Batch, Task


class Prediction(Task):
    scorer = FrameScorer
    call = "model(context, steps)"

    def inputs(self, clips: Frames) -> Frames:
        return clips[:, : self.protocol.context]

    def targets(self, clips: Frames) -> Frames:
        return clips[:, self.protocol.context :]

    def arguments(self, clips: Frames, device: torch.device) -> tuple[Tensor, int]:
        context = torch.from_numpy(self.inputs(clips).astype(np.float32, order="C"))
        return context.div_(255).to(device), self.protocol.steps

    def collect(self, output: Any, batch: Batch, model: str) -> Tensor:
        if not isinstance(output, Tensor | np.ndarray):
            raise Refusal(f"{model} returned a {type(output).__name__}, not a tensor of frames")
        shape, expected = tuple(output.shape), self.targets(batch.frames).shape
        if shape != expected:
            raise Refusal(f"{model} returned the shape {shape}, where {expected} was asked for")
        return (
            output.detach().clone()
            if isinstance(output, Tensor)
            else torch.from_numpy(output.copy())
        )
