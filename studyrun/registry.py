"""Parts by name: the shipped ones, and a user's own as `file.py:Name` or `module:Name`."""

import sys
from collections.abc import Iterable, Mapping
from functools import cache
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Generic, TypeVar, cast

from studyrun.errors import UsageError, require, unknown
from studyrun.seeds import derive_seed
from studyrun.settings import TEXT

Part = TypeVar("Part")

# The folders in which `file.py` is sought, first to last. A study file adds its own.
search_path = [Path()]


class Registry(dict[str, Part], Generic[Part]):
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


def forget_files() -> None:
    """So that they are read again, with any edits."""
    _load.cache_clear()


@cache
def _load(path: Path) -> ModuleType:
    spec = spec_from_file_location(f"studyrun_user_{derive_seed(str(path)):x}", path)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[spec.name] = module_from_spec(spec)
    sys.path.append(str(path.parent))  # so that it can import the files beside it
    spec.loader.exec_module(module)
    return module
