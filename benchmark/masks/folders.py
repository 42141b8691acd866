"""Folders and zips of masks, as people keep and submit them."""

from collections import Counter, defaultdict
from pathlib import Path

from benchmark.errors import Refusal
from benchmark.files.entries import Entry, list_entries
from benchmark.files.sequences import Sequence, find_sequences
from benchmark.masks.labels import Labels, as_ids, check_size
from benchmark.masks.png import read_mask
from benchmark.masks.videos import FileVideo, MaskVideo


def _pngs(path: Path) -> list[Entry]:
    if found := [entry for entry in list_entries(path) if entry.suffix == ".png"]:
        return found
    raise Refusal(f"{path} has no masks; give a folder or zip with a folder of PNGs for each video")


def find_masks(path: Path) -> dict[str, dict[int, Entry]]:
    """Each video's masks by frame number."""
    return {name: each.numbered() for name, each in find_sequences(_pngs(path)).items()}


class PredictedMasks:
    """The files for a video's scored frames. The others are never opened."""

    def __init__(self, video: MaskVideo, sequence: Sequence) -> None:
        files, (first, *_, last) = sequence.numbered(), video.numbers
        if min(files) - first == max(files) - last in (-1, 1):
            raise Refusal(
                f"{sequence} is numbered from {min(files)} to {max(files)}, and the truth from "
                f"{first} to {last}; give each mask its frame's number, the first frame's too"
            )
        for index in video.scored:
            if video.numbers[index] not in files:
                raise Refusal(f"{sequence} lacks {video.frame_names[index]}.png")
        self._video = video
        self._files = {index: files[video.numbers[index]] for index in video.scored}
        index = video.scored[0]
        if isinstance(video, FileVideo) and _place(video.masks[index]) == _place(
            self._files[index]
        ):
            raise Refusal(f"{sequence} is given as both the predictions and the truth")

    def __getitem__(self, index: int) -> Labels:
        entry = self._files[index]
        values = read_mask(entry)
        check_size(entry, values.shape, "the truth", self._video.size)
        return as_ids(values, self._video.objects, entry)


def _place(entry: Entry) -> Path:
    return (entry.root / entry.member).resolve()


def pair_videos(path: Path, videos: list[MaskVideo], partial: bool) -> dict[int, PredictedMasks]:
    """The predictions for each true video, by its name. Other videos are passed over."""
    folders: dict[str, list[Entry]] = defaultdict(list)
    for entry in _pngs(path):
        folders[entry.folder].append(entry)
    names = [video.name for video in videos]
    if len(videos) == 1 and list(folders) == [""]:
        folders = {names[0]: folders[""]}
    wrapper = _wrapper(path, list(folders), names)
    absent = [name for name in names if wrapper + name not in folders]
    if absent and not partial:
        raise Refusal(
            f"{path} lacks the video {absent[0]}, and has {len(names) - len(absent):,} of "
            f"{len(names):,}; --partial scores those that are there"
        )
    return {
        index: PredictedMasks(video, Sequence(folders[wrapper + video.name]))
        for index, video in enumerate(videos)
        if wrapper + video.name in folders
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
