"""Parts by name: the shipped ones, and a user's own as `file.py:Name` or `module:Name`."""

import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import cast

from studyrun.errors import UsageError, require, unknown
from studyrun.seeds import derive_seed
from studyrun.settings import TEXT
from studyrun.sources import Sources, module_name

# The folders in which `file.py` is sought, first to last. A study file adds its own.
search_path = [Path()]
# Each file's module, and the names of the modules that had been imported before it.
_loaded: dict[Path, tuple[ModuleType, set[str]]] = {}


class Registry[Part](dict[str, Part]):
    def __init__(
        self, kind: str, base: type, parts: dict[str, Part], elsewhere: Mapping[str, str] = {}
    ) -> None:
        """`elsewhere` has shipped parts as `module:Name`, to be imported only when asked for."""
        super().__init__(parts)
        self._elsewhere = elsewhere
        self.kind = kind
        self.base = base

    def __missing__(self, name: str) -> Part:
        name = self._elsewhere.get(TEXT.check(self.kind, name), name)
        source, colon, attribute = name.rpartition(":")
        if not colon:
            raise unknown(self.kind, name, [*self, *self._elsewhere])
        try:
            module = _load(find_file(source)) if source.endswith(".py") else import_module(source)
            part = getattr(module, attribute)
        except Exception as error:
            raise UsageError(f"cannot load the {self.kind} {name!r}: {error}") from error
        fits = issubclass(part if isinstance(part, type) else type(part), self.base)
        require(fits, name, f"a {self.base.__name__}", part)
        return cast(Part, part)


def files_named(names: Iterable[str]) -> set[str]:
    """The user's files among the names of parts."""
    return {source for name in names if (source := name.rpartition(":")[0]).endswith(".py")}


def find_file(name: str) -> Path:
    for folder in search_path:
        if (folder / name).is_file():
            return (folder / name).resolve()
    raise UsageError(f"there is no file {name} in {search_path[0].resolve()}")


def sources_of(names: Iterable[str]) -> Sources:
    """The user's files behind the names of parts, with all that those files import."""
    sources = Sources()
    for source in sorted({name.rpartition(":")[0] for name in names}):
        if source.endswith(".py"):
            path = find_file(source)
            sources.add_file(source, path, beside=path.parent)
        else:
            sources.add_module(source)
    return sources


def forget_files() -> None:
    """So that they are read again with any edits, as are the modules that only they imported."""
    for path, (_, imported_before) in _loaded.items():
        with suppress(OSError):  # it has since been deleted
            sources = Sources()
            sources.add_file(path.name, path)
            for name in set(map(module_name, sources.files)) - imported_before:
                sys.modules.pop(name, None)
    for path in _loaded:
        with suppress(ValueError):
            sys.path.remove(str(path.parent))
    _loaded.clear()


def _load(path: Path) -> ModuleType:
    if path not in _loaded:
        spec = spec_from_file_location(f"studyrun_user_{derive_seed(str(path)):x}", path)
        assert spec is not None
        assert spec.loader is not None
        imported_before = set(sys.modules)
        module = sys.modules[spec.name] = module_from_spec(spec)
        sys.path.append(str(path.parent))  # so that it can import the files beside it
        spec.loader.exec_module(module)
        _loaded[path] = module, imported_before
    return _loaded[path][0]
