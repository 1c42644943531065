"""Tasks, variants, critics and estimators by name: the shipped ones, and a user's own.

A user's part is named `file.py:Name` or `module:Name`, or is passed as an object.
"""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from studyrun.errors import UsageError, unknown
from studyrun.seeds import derive_seed
from studyrun.settings import TEXT
from studyrun.sources import Sources, is_users

OBJECT = "object"  # in place of a file's name, as in `object:my_loss`


class UserCode:
    """Loads the tasks, estimators and other parts that a user defines in files or objects.

    Each study or call has its own instance, so modules of the same name never get mixed up.

    Args:
        folders: Where files are sought, first to last. By default, in the current folder.
        objects: Parts that were passed as objects, by name.

    Example:
        >>> code = UserCode()
        >>> code.load(code.name_of(len))([1, 2])
        2
    """

    def __init__(self, *folders: Path, objects: Mapping[str, object] = {}) -> None:
        self.folders = [folder.absolute() for folder in folders or [Path()]]
        self.objects = dict(objects)
        self._files: dict[Path, ModuleType] = {}
        # Its files and what they import from beside them. Python sees these only in `importable`.
        self._modules: dict[str, ModuleType] = {}
        self._roots: list[str] = []
        self._importable = False

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process loads the files for itself."""
        return partial(UserCode, objects=self.objects), tuple(self.folders)

    def name_of(self, part: object) -> str:
        """Register an object and return its name, `object:Name`. A string is returned as is."""
        if isinstance(part, str):
            return part
        title = getattr(part, "__name__", None) or getattr(part, "title", None)
        if not isinstance(title, str):
            raise UsageError(f"{part!r:.60} has no name. Pass a function, a class or a Variant")
        name = f"{OBJECT}:{title}"
        if self.objects.setdefault(name, part) is not part:
            raise UsageError(f"two different objects are named {title!r}. Rename one of them")
        return name

    def load(self, name: str) -> Any:
        """Return the object named by `file.py:Name`, `module:Name` or `object:Name`."""
        if name.startswith(f"{OBJECT}:"):
            if name not in self.objects:
                raise UsageError("it was passed from Python as an object. Pass it again there")
            return self.objects[name]
        source, _, attribute = name.rpartition(":")
        if not source.endswith(".py"):
            return getattr(import_module(source), attribute)
        path = self.find_file(source)
        if path not in self._files:
            with self.importable():
                self._files[path] = self._run(path)
        return getattr(self._files[path], attribute)

    def find_file(self, name: str) -> Path:
        """Return the path of the file `name` in the first of `folders` that has it."""
        for folder in self.folders:
            if (folder / name).exists():
                return (folder / name).resolve()
        raise UsageError(f"there is no file {name} in {self.folders[0]}")

    def sources(self, names: Iterable[str]) -> Sources:
        """Collect the source files that define the named parts, and all that they import."""
        sources = Sources()
        for source in sorted({n.rpartition(":")[0] for n in names if n not in self.objects}):
            if source.endswith(".py"):
                path = self.find_file(source)
                sources.add_file(source, path, beside=path.parent)
            else:
                sources.add_module(source)
        return sources

    @contextmanager
    def importable(self) -> Iterator[None]:
        """Within this block, the user's files can import the modules in their own folders.

        Python has one table of modules. So that another study's `helper.py` is never taken for
        this one's, they are put into that table here and taken out again afterwards.
        """
        if self._importable:
            yield
            return
        hidden = {name: sys.modules[name] for name in self._modules if name in sys.modules}
        others = sys.modules.keys() - self._modules.keys()
        sys.modules.update(self._modules)
        sys.path.extend(self._roots)
        self._importable = True
        try:
            yield
        finally:
            self._importable = False
            for name in sys.modules.keys() - others:
                if self._is_beside_a_file(sys.modules[name]):
                    self._modules[name] = sys.modules.pop(name)
            sys.modules.update(hidden)
            for root in self._roots:  # the last, since the program may have that folder too
                del sys.path[len(sys.path) - 1 - sys.path[::-1].index(root)]

    def _run(self, path: Path) -> ModuleType:
        spec = spec_from_file_location(f"studyrun_user_{derive_seed(str(path)):x}", path)
        assert spec is not None
        assert spec.loader is not None
        module = sys.modules[spec.name] = module_from_spec(spec)
        if str(path.parent) not in self._roots:
            self._roots.append(str(path.parent))
            sys.path.append(str(path.parent))
        spec.loader.exec_module(module)
        return module

    def _is_beside_a_file(self, module: ModuleType) -> bool:
        spec = getattr(module, "__dict__", {}).get("__spec__")
        places = spec and (spec.submodule_search_locations or [spec.origin or ""])
        return any(
            place.is_relative_to(root) and is_users(place)
            for root in self._roots
            for place in map(Path, places or [])
        )


class Registry[Part](dict[str, Part]):
    """A dict of the built-in parts of one kind, such as tasks, that can also load a user's.

    Args:
        kind: What messages call such a part.
        base: The class that each must be, or be an instance of.
        shipped: The parts.
        elsewhere: More shipped parts as `module:Name`, to be imported only when asked for.
        adapt: Makes a part of what a user gives, where that may be something simpler.
    """

    def __init__(
        self,
        kind: str,
        base: type,
        shipped: dict[str, Part],
        elsewhere: Mapping[str, str] = {},
        adapt: Callable[[Any], Any] = lambda given: given,
    ) -> None:
        super().__init__(shipped)
        self.kind, self._base, self._elsewhere, self._adapt = kind, base, elsewhere, adapt

    def name_of(self, part: object, code: UserCode) -> str:
        """Return the name to record for a part: its built-in name, or one that `code` assigns."""
        if not (isinstance(part, self._base) or callable(part)):
            return str(TEXT.check(self.kind, part))
        return next((name for name in self if self[name] is part), None) or code.name_of(part)

    def find(self, name: str, code: UserCode | None = None) -> Part:
        """Return the built-in part called `name`, or load a user's part through `code`."""
        if TEXT.check(self.kind, name) in self:
            return self[name]
        name = self._elsewhere.get(name, name)
        if ":" not in name:
            raise unknown(self.kind, name, [*self, *self._elsewhere])
        try:
            part: Part = self._adapt((code or UserCode()).load(name))
        except Exception as error:
            raise UsageError(f"cannot load the {self.kind} {name!r}: {error}") from error
        if not issubclass(part if isinstance(part, type) else type(part), self._base):
            raise UsageError(f"{name} must be a {self._base.__name__}, got {part!r:.80}")
        return part


def files_named(names: Iterable[str]) -> set[str]:
    """Return the file names in those of `names` that have the form `file.py:Name`."""
    return {source for name in names if (source := name.rpartition(":")[0]).endswith(".py")}
