"""Files and folders on the Hugging Face Hub: `hf://[datasets/]owner/repo@commit[/path]`."""

import errno
import hashlib
import json
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from glob import escape
from pathlib import Path
from typing import Any

from benchmark.errors import Refusal
from benchmark.progress import console
from benchmark.storage import cache_folder, content_digest, file_digest, visible_files, write_text

_FORM = re.compile(
    r"hf://(?P<datasets>datasets/)?(?P<repository>[\w.-]+/[\w.-]+)(@(?P<revision>[\w.-]+))?"
    r"(/(?P<path>[^#]*?))?/?(#sha256=(?P<sha256>[0-9a-f]{64}))?"
)


def is_hub_reference(text: object) -> bool:
    return str(text).startswith("hf:/")


@dataclass(frozen=True)
class HubReference:
    text: str
    repository: str
    kind: str
    revision: str
    path: str
    sha256: str | None

    @classmethod
    def parse(cls, text: str) -> "HubReference":
        match = _FORM.fullmatch(text)
        if not match or ".." in (match["path"] or "").split("/"):
            raise Refusal(f"{text} is not of the form hf://owner/repo@commit/path")
        kind = "dataset" if match["datasets"] else "model"
        revision, path = match["revision"] or "main", match["path"] or ""
        return cls(text, match["repository"], kind, revision, path, match["sha256"])

    @property
    def is_pinned(self) -> bool:
        return re.fullmatch(r"[0-9a-f]{40}", self.revision) is not None

    def fetch(self) -> Path:
        """The local copy. A pinned one that arrived whole is used again without a network."""
        receipt = cache_folder("hub") / hashlib.sha256(self.text.encode()).hexdigest()
        if self.is_pinned and receipt.exists():
            record = json.loads(receipt.read_bytes())
            if (path := Path(record["path"])).exists() and record["files"] == _listing(path):
                return path
        path = self._download()
        for file in visible_files(path):
            self._check(file)
        if self.sha256 and self.sha256 != content_digest(path):
            raise Refusal(f"{self.text}: the content has another SHA-256 than the reference")
        write_text(receipt, json.dumps({"path": str(path), "files": _listing(path)}))
        return path

    def _download(self) -> Path:
        import huggingface_hub as hub

        place: dict[str, Any] = {"repo_type": self.kind, "revision": self.revision}
        with hub_errors(self.text, unreachable="is not cached, and "):
            if self.path:
                with suppress(hub.errors.RemoteEntryNotFoundError):  # Then it may be a folder.
                    return Path(hub.hf_hub_download(self.repository, self.path, **place))
                place["allow_patterns"] = f"{escape(self.path)}/*"
            path = Path(hub.snapshot_download(self.repository, **place), self.path)
        if not path.exists():
            raise Refusal(f"{self.text}: the repository has no such file or folder")
        return path

    def _check(self, file: Path) -> None:
        """The Hub's cache names each blob by its SHA-256, or by its git hash if it is small."""
        name = file.readlink().name if file.is_symlink() else ""
        if not re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", name) or name == file_digest(file):
            return
        git_hash = hashlib.new("sha1" if len(name) == 40 else "sha256")
        git_hash.update(b"blob %d\0" % file.stat().st_size)
        with file.open("rb") as content:
            if name != hashlib.file_digest(content, lambda: git_hash).hexdigest():
                file.resolve().unlink()
                file.unlink()
                raise Refusal(f"{self.text}: {file.name} was damaged and is discarded; try again")


def _listing(path: Path) -> dict[str, list[int]]:
    return {
        str(file): [file.stat().st_size, file.stat().st_mtime_ns] for file in visible_files(path)
    }


@contextmanager
def hub_errors(subject: str, unreachable: str = "was not sent: ") -> Iterator[None]:
    """Quiet the client's retry messages, and say in a few words why a request failed."""
    from huggingface_hub import errors, utils

    logger = logging.getLogger("huggingface_hub")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with nullcontext() if console.is_terminal else utils.disable_progress_bars():
            yield
    except errors.RevisionNotFoundError as error:
        raise Refusal(f"{subject}: the repository has no such commit") from error
    except errors.HfHubHTTPError as error:
        status = error.response.status_code
        hint = "; is the name right, and HF_TOKEN set if it is private?" if status < 500 else ""
        raise Refusal(f"{subject}: the Hugging Face Hub answered {status}{hint}") from error
    except Refusal:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EACCES):
            raise
        raise Refusal(f"{subject} {unreachable}the Hugging Face Hub is out of reach") from error
    finally:
        logger.setLevel(level)
