"""Imports a model's code as a package of its own.

Research code imports its neighbours by bare names such as `network` or `datasets`. Through
`sys.path` those would collide with another model's and with installed packages, so the model's
modules get an `import` statement that looks in their own folder first.
"""

import builtins
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module, invalidate_caches
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from benchmark.errors import Refusal
from benchmark.models.manifest import ModelEntry, Setup


class ModelPackage:
    def __init__(self, folder: Path) -> None:
        self.folder, self.name = folder, f"_vidbench_model_{id(self):x}"
        spec = ModuleSpec(self.name, None, is_package=True)
        spec.submodule_search_locations = [str(folder)]
        sys.modules[self.name] = module_from_spec(spec)
        sys.meta_path.insert(0, self)
        invalidate_caches()

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> Any:
        spec = PathFinder.find_spec(name, path) if name.startswith(f"{self.name}.") else None
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.loader.path, self._import)
        return spec

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        top = name.partition(".")[0]
        # C code, such as pickle's, passes an empty list and then looks for the bare name.
        if level or fromlist == [] or not self._holds(top):
            return __import__(name, globals, locals, fromlist, level)
        module = __import__(f"{self.name}.{name}", fromlist=fromlist)
        return module if fromlist else sys.modules[f"{self.name}.{top}"]

    def _holds(self, name: str) -> bool:
        path = self.folder / name
        if path.is_dir() and name in ("benchmark", "baselines"):
            return False
        if path.with_suffix(".py").is_file() or (path / "__init__.py").is_file():
            return True
        # As in Python itself, a folder without `__init__.py` gives way to a real package.
        return path.is_dir() and not getattr(find_spec(name), "origin", None)


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, importer: Callable[..., ModuleType]) -> None:
        super().__init__(name, path)
        self.importer = importer

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": self.importer}
        super().exec_module(module)


@contextmanager
def searchable(folder: Path) -> Iterator[None]:
    """Let pickles and `importlib`, which bypass the `import` statement, find the folder's files."""
    place, before = str(folder.resolve()), set(sys.modules)
    sys.path.append(place)
    try:
        yield
    finally:
        sys.path.remove(place)
        tops = {name for name in sys.modules.keys() - before if "." not in name}
        own = {name for name in tops if _origin(sys.modules[name]) == Path(place, name)}
        for name in [name for name in sys.modules if name.partition(".")[0] in own]:
            del sys.modules[name]


def _origin(module: ModuleType) -> Path:
    """A module's folder, or its file without the ending."""
    names = vars(module)
    return Path(
        next(iter(names.get("__path__", ())), names.get("__file__") or ".").removesuffix(".py")
    )


def import_builder(entry: ModelEntry) -> Callable[[Setup], Any]:
    file, function = entry.declared.entry.rsplit(":", 1)
    if not (entry.folder / file).is_file():
        raise Refusal(f"{entry.name}: its entry {entry.folder / file} does not exist")
    path = (entry.folder / file).resolve()
    # An entry outside the folder takes its neighbours from where it lies.
    root = folder if path.is_relative_to(folder := entry.folder.resolve()) else path.parent
    parts = path.relative_to(root).with_suffix("").parts
    module = import_module(".".join([ModelPackage(root).name, *parts]))
    if not hasattr(module, function):
        raise Refusal(f"{entry.name}: {entry.folder / file} has no function {function}")
    builder: Callable[[Setup], Any] = getattr(module, function)
    return builder
