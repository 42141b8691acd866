"""Folders and zips of predicted masks, as people keep and submit them."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from benchmark.errors import Refusal
from benchmark.files.entries import StoredFile, list_entries
from benchmark.files.masks.labels import Mask, check_size
from benchmark.files.masks.layers import (
    OBJECT_FOLDER,
    Layers,
    counts_from_zero,
    object_ids,
    object_number,
    read_layers,
)
from benchmark.files.masks.png import read_stored
from benchmark.files.masks.truth import pngs_among
from benchmark.files.masks.videos import Files, FileVideo, MaskVideo, as_ids
from benchmark.files.pairing import incomplete, misnumbered
from benchmark.files.sequences import FrameSeries
from benchmark.markdown import as_text


class PredictedMasks:
    """A video's files. Only those of its scored frames are needed."""

    def __init__(self, video: MaskVideo, sequence: object, files: Files) -> None:
        self._video, self._sequence, self._files = video, sequence, files
        first, last = video.numbers[0], video.numbers[-1]
        if video.scored and min(files) - first == max(files) - last in (-1, 1):
            raise self._one_off()
        # Finding where the objects start reads masks, so it waits until a file is missing.
        if absent := {index for index in video.scored if video.numbers[index] not in files}:
            for index in filter(absent.__contains__, video.predicted):
                raise Refusal(f"{sequence} lacks {video.frame_names[index]}.png")
        if max(files) == last - 1 and video.predicted and not self._starts_as_given():
            raise self._one_off()
        if isinstance(video, FileVideo) and video.scored and not absent:
            index = video.scored[0]
            if _place(files[video.numbers[index]]) == _place(video.masks[index]):
                raise Refusal(f"{sequence} is given as both the predictions and the truth")

    def _starts_as_given(self) -> bool:
        """Files that end one short lack the last frame, or were counted without the given one."""
        video = self._video
        if video.numbers[video.start] not in self._files:
            return True
        return np.array_equal(as_ids(self[video.start], video).values, video.labels(video.start))

    def _one_off(self) -> Refusal:
        advice = "give each mask its frame's number, from the first frame to the last"
        numbers = list(self._files), self._video.numbers
        return misnumbered(self._sequence, *numbers, f"it may be one off; {advice}")

    def __getitem__(self, index: int) -> Mask | Layers:
        mask = read_stored(self._files[self._video.numbers[index]])
        check_size(mask.contents.source, mask.values.shape, "the truth", self._video.size)
        return mask


class PredictedLayers(PredictedMasks):
    """A folder for each object, which needs only the frames on which that object is scored."""

    def __init__(
        self, video: MaskVideo, place: Path, folders: dict[str, Files], from_zero: bool
    ) -> None:
        self._place, self._from_zero = place, from_zero
        self._names = object_ids(folders, from_zero, place)
        self._objects = {each: folders[name] for each, name in self._names.items()}
        files = {number: entry for own in self._objects.values() for number, entry in own.items()}
        super().__init__(video, place, dict(sorted(files.items())))

    def require(self, scored: Mapping[int, list[int]]) -> None:
        for each, indices in scored.items():
            for index in indices:
                if self._video.numbers[index] not in self._objects.get(each, ()):
                    folder = self._names.get(each, f"{each - self._from_zero:03}")
                    raise Refusal(
                        f"{self._place} lacks {folder}/{self._video.frame_names[index]}.png"
                    )

    def __getitem__(self, index: int) -> Layers:
        number = self._video.numbers[index]
        files = {each: own[number] for each, own in self._objects.items() if number in own}
        layers = read_layers(files, self._video.size, "the truth")
        layers.contents = layers.contents._replace(source=self._place)
        return layers


def _place(entry: StoredFile) -> tuple[Path, str]:
    if entry.archive:
        return entry.root.resolve(), entry.member
    return (entry.root / entry.member).resolve(), ""


def _key(name: str) -> str:
    """A name as it comes back from a zip, so that it equals a folder's in any locale."""
    return as_text(name).replace("\\", "/")


def pair_videos(path: Path, videos: list[MaskVideo], partial: bool) -> dict[int, PredictedMasks]:
    """The predictions for each true video, by its name. Other videos are passed over."""
    folders: dict[str, list[StoredFile]] = defaultdict(list)
    for entry in pngs_among(list_entries(path), path):
        folders[_key(entry.folder)].append(entry)
    names = [_key(video.name) for video in videos]
    if len(videos) == 1 and list(folders) == [""]:
        folders = {names[0]: folders[""]}
    # By the folder above them, the folders that could each be an object's.
    within: dict[str, list[str]] = defaultdict(list)
    for above, _, name in (folder.rpartition("/") for folder in folders):
        if OBJECT_FOLDER.fullmatch(name):
            within[above].append(name)
    holders = folders.keys() | within.keys()
    wrapper = _wrapper(path, sorted(holders), names)
    absent = [name for name in names if wrapper + name not in holders]
    if absent and not partial:
        count = f"{len(names) - len(absent):,} of {len(names):,}"
        raise incomplete(f"{path} lacks the video {absent[0]}, and has {count}")
    from_zero = counts_from_zero(x for name in names for x in within.get(wrapper + name, ()))

    def predictions(video: MaskVideo, folder: str) -> PredictedMasks:
        if folder in folders:
            sequence = FrameSeries(folders[folder])
            return PredictedMasks(video, sequence, sequence.numbered())
        own = {x: FrameSeries(folders[f"{folder}/{x}"]).numbered() for x in within[folder]}
        # Against folders, they are numbered as those are.
        shift = any(each != object_number(name) for each, name in video.folders.items())
        return PredictedLayers(video, path / folder, own, shift if video.folders else from_zero)

    return {
        index: predictions(video, wrapper + names[index])
        for index, video in enumerate(videos)
        if wrapper + names[index] in holders
    }


def _wrapper(path: Path, folders: list[str], names: list[str]) -> str:
    """The folder that holds the most of the videos, as the beginning of their paths."""
    wanted, counts = set(names), Counter[str]()
    for folder in folders:
        starts = [0, *(place + 1 for place, letter in enumerate(folder) if letter == "/")]
        counts.update(folder[:start] for start in starts if folder[start:] in wanted)
    best = counts.most_common(2)
    if not best:
        raise Refusal(
            f"{path} has no PNGs directly in a folder named for a video, such as {names[0]}"
        )
    if len(best) == 2 and best[0][1] == best[1][1]:
        places = " and ".join(str(path / wrapper) for wrapper, _ in best)
        raise Refusal(f"both {places} hold masks of these videos; give one set")
    return best[0][0]
