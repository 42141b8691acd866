"""Decides which predicted clip belongs to which true one, and in which colours they compare."""

import re

from numpy.typing import NDArray

from benchmark.errors import Refusal
from benchmark.files.readers import ClipFiles


def pair_clips(
    source: object, predicted: ClipFiles, names: list[str], ordered: bool, partial: bool
) -> dict[int, int]:
    """The predicted clip for each true one: by name, or else by position.

    `ordered` says that the true clips have an order of their own, which a folder's do not.
    """
    found = predicted.names
    place = {name: index for index, name in enumerate(names)}
    if predicted.is_named and place.keys() >= set(found):
        numbers = _numbers(names)
        if partial and ordered and numbers and numbers[0] == 0 and found == names[1:][: len(found)]:
            raise Refusal(
                f"{source} starts at {found[0]}, which could be the first clip or the second; "
                f"number the clips from {names[0]}"
            )
        pairs = dict(sorted((place[name], index) for index, name in enumerate(found)))
    elif not predicted.is_named or _numbered_alike(found, names, ordered):
        pairs = {index: index for index in range(len(found))}
    else:
        stranger = next(name for name in found if name not in place)
        numbering = f", or number all {len(names):,} from 0 or 1" if ordered else ""
        raise Refusal(
            f"{source} has the clip {stranger}, which the truth lacks; "
            f"name the clips as the truth does ({names[0]}, ...){numbering}"
        )
    if len(found) > len(names):
        raise Refusal(f"{source} has {len(found):,} clips, and the truth only {len(names):,}")
    if len(pairs) < len(names) and not partial:
        absent = next(name for index, name in enumerate(names) if index not in pairs)
        raise Refusal(
            f"{source} has {len(pairs):,} of {len(names):,} clips, and lacks {absent}; "
            "--partial scores those that are there"
        )
    return pairs


def _numbered_alike(found: list[str], names: list[str], ordered: bool) -> bool:
    if len(found) == len(names) == 1:
        return True
    if ordered:
        return _numbers(found) in (list(range(len(names))), list(range(1, len(names) + 1)))
    return _numbers(found) is not None and _numbers(found) == _numbers(names)


def _numbers(names: list[str]) -> list[int] | None:
    """The numbers of names that differ in nothing else, such as `clip_7`."""
    matches = [re.fullmatch(r"(\D*)(\d+)(\D*)", name) for name in names]
    if not all(matches) or len({match.group(1, 3) for match in matches if match}) > 1:
        return None
    return [int(match[2]) for match in matches if match]


def has_colour(frames: NDArray) -> bool:
    # Written so that NaN is not colour: a later check names it for what it is.
    return frames.shape[1] == 3 and bool(
        ((frames[:, 1:] > frames[:, :1]) | (frames[:, 1:] < frames[:, :1])).any()
    )


def is_colourless(clips: ClipFiles) -> bool:
    """Whether the clips are grey, however they are stored. The first colour seen settles it."""
    for index in range(len(clips.names)):
        for part in clips.parts(index):
            if has_colour(part):
                return False
            if index == 0 and part.shape[1] == 1 and part.min() < part.max():
                return True
    return True


def match_channels(prediction: NDArray, truth: NDArray, source: str) -> NDArray:
    """Grey saved as RGB is grey. Colour is never made grey, nor grey compared with colour."""
    if prediction.shape[1] == truth.shape[1]:
        return prediction
    if has_colour(prediction) or has_colour(truth):
        raise Refusal(
            f"{source} has frames of {prediction.shape[1:]}, and the truth of {truth.shape[1:]}: "
            "one is grey and the other colour"
        )
    return prediction[:, :1].repeat(truth.shape[1], 1)
