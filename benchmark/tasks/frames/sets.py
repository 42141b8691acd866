"""FVD and KVD in a run: features are taken batch by batch, and compared once all are in."""

import hashlib
from array import array
from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby
from weakref import WeakKeyDictionary

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from benchmark.devices import to_device
from benchmark.errors import Refusal
from benchmark.metrics import fvd_features, set_distances
from benchmark.metrics.conventions import Convention
from benchmark.metrics.fvd_conventions import check_clips, check_frames, feature_key
from benchmark.metrics.ranges import to_unit
from benchmark.metrics.scores import METRICS
from benchmark.results.schema import SetScore
from benchmark.results.statistics import interval
from benchmark.tasks.frames.batches import FrameClips
from benchmark.tasks.task import BatchScores

# The features of true clips, by network and then by recipe and pixels, for later runs in this
# process. The most that are kept take about 60 MB.
_REMEMBERED: WeakKeyDictionary[object, dict[tuple, bytes]] = WeakKeyDictionary()
MOST_REMEMBERED = 2**15


class SetScorer:
    def __init__(self, conventions: list[Convention], device: torch.device) -> None:
        wanted = {x.name: [key for key in x.keys if METRICS[key].of_set] for x in conventions}
        self.keys = {name: keys for name, keys in wanted.items() if keys}
        self.device, self._frames = device, 0
        # Flat, in the order of arrival: the truth's as (clips, D), and the predictions' as
        # (clips, contestants, samples, D).
        self._features: dict[str, array] = defaultdict(lambda: array("f"))
        self._indices: list[int] = []
        self._shape: tuple[int, ...] = ()

    def get_ready(self, clips: int, lengths: Iterable[int]) -> None:
        """Refuse before the run what could not be scored after it. `lengths` may be lazy."""
        if not self.keys:
            return
        found = sorted(set(lengths))
        for convention, keys in self.keys.items():
            for key in keys:
                check_frames(found[0], convention, key)
                check_clips(clips, key)
                if len(found) > 1:
                    raise Refusal(
                        f"{METRICS[key].label} needs clips of one length, and these have "
                        f"{found[0]:,} to {found[-1]:,} frames"
                    )
        self._frames = found[0]
        for convention in self.keys:
            fvd_features.network(convention, self.device)

    def true_notes(self, clips: FrameClips) -> dict[str, NDArray]:
        notes = {}
        for convention in self.keys:
            whole = np.stack(list(map(clips.in_time_order, range(len(clips.frames)))))
            known = _REMEMBERED.setdefault(fvd_features.network(convention, self.device), {})
            height, width = whole.shape[-2:]
            recipe = feature_key(convention, height, width, whole.dtype == np.uint8)
            keys = [(recipe, each.shape, hashlib.sha256(each).digest()) for each in whole]
            found = {key: known[key] for key in keys if key in known}
            if new := [row for row, key in enumerate(keys) if key not in found]:
                pixels = to_device(torch.from_numpy(whole[new]), self.device)
                features = fvd_features.features(pixels, convention).cpu().numpy()
                for row, each in zip(new, features, strict=True):
                    found[keys[row]] = each.tobytes()
                if len(known) < MOST_REMEMBERED:
                    known |= found
            rows = [np.frombuffer(found[key], np.float32) for key in keys]
            notes[f"true features {convention}"] = np.stack(rows)
        return notes

    def predicted_notes(self, clips: FrameClips, predictions: list[Tensor]) -> dict[str, Tensor]:
        """Features `(predictions, clips, D)`, which are left on the device."""
        found = defaultdict(list)
        # Together, or an odd count of clips would leave a thread idle for each prediction.
        for _, alike in groupby(predictions if self.keys else (), lambda each: each.dtype):
            whole = self._whole(clips, torch.stack(list(alike)))
            height, width, levels = *whole.shape[-2:], whole.dtype == torch.uint8
            recipes = {name: feature_key(name, height, width, levels) for name in self.keys}
            features = {
                each: fvd_features.features(whole.flatten(0, 1), each)
                for each in set(recipes.values())
            }
            for name, each in recipes.items():
                found[f"features {name}"].append(features[each].unflatten(0, whole.shape[:2]))
        return {key: torch.cat(parts) for key, parts in found.items()}

    def _whole(self, clips: FrameClips, predictions: Tensor) -> Tensor:
        """Each clip is its true given frames and its predicted ones, in the order of time."""
        given = to_device(torch.tensor(clips.inputs, device="cpu"), self.device)
        if not given.dtype == predictions.dtype == torch.uint8:
            given, predictions = to_unit(given, "the truth"), to_unit(predictions, "the prediction")
        whole = torch.cat([given.expand(len(predictions), *given.shape), predictions], 2)
        if (np.diff(clips.times) < 0).any():
            order = to_device(torch.from_numpy(clips.times.argsort(1)), self.device)
            whole = whole.take_along_dim(order[None, :, :, None, None, None], 2)
        return whole

    def absorb(self, scored: BatchScores) -> None:
        for convention in self.keys:
            ours = np.moveaxis(scored.notes[f"features {convention}"], 2, 0)
            self._shape = ours.shape[1:]
            self._features[convention].frombytes(ours.tobytes())
            true = scored.notes[f"true features {convention}"]
            self._features[f"true {convention}"].frombytes(true.tobytes())
        self._indices += scored.indices if self.keys else []

    def score(
        self, contestant: int, convention: str, key: str, videos: list[str]
    ) -> tuple[SetScore, NDArray | None]:
        count, terms = len(self._indices), None
        ours = np.frombuffer(self._features[convention], np.float32).reshape(count, *self._shape)
        true = np.frombuffer(self._features[f"true {convention}"], np.float32).reshape(count, -1)
        if key == "kvd":
            terms = set_distances.kernel_terms(ours[:, contestant], true)[np.argsort(self._indices)]
            value = float(terms.mean())
        else:
            value = set_distances.distance(ours[:, contestant], true, convention)
        score = SetScore(
            value=value,
            clips=count,
            frames=self._frames,
            predicted_clips=count * self._shape[1],
            ci95=None if terms is None else interval(terms, videos),
        )
        return score, terms
