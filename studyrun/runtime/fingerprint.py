"""What a user's object depends on, so that after an edit it never meets stale results.

That is the user's source files, the versions of the libraries that they import, and the values
that the object holds, such as its settings and data. A file that it reads as it runs is not seen.
"""

import ast
import hashlib
import json
import linecache
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from importlib.metadata import packages_distributions, version
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from studyrun.errors import UsageError
from studyrun.sources import Sources, code_digest, is_users, module_name

_VALUES = "values"
_PLAIN = (type(None), bool, int, float, complex, str, bytes, type(...))
_DEEPEST = 150  # short of Python's limit on recursion
_distributions = cache(packages_distributions)

# For each of the user's files that this process has imported: its module's spec, which a reload
# replaces, and its digest when that spec was first seen.
_first_seen: dict[Path, tuple[object, str]] = {}


class Fingerprint:
    """A hash of an object's code, values and library versions, to detect when it changes.

    Args:
        subject: Any object, such as a function.
        file: The file that it was named in, if any.
        read_packages: Installed packages whose code is hashed as the user's is. Of any other, only
            the version counts.
        versions: More parts, by the name that a message gives them.

    Attributes:
        text: The hash.
        parts: The version of each library, and a digest of each file and of the values.
        sources: The user's files.
        user_modules: Those that a worker may be unable to import, which must travel by value.
    """

    def __init__(
        self,
        subject: object,
        file: Path | None = None,
        read_packages: tuple[str, ...] = (),
        versions: Mapping[str, str] = {},
    ) -> None:
        self.sources = Sources()
        self.sources.libraries.add("numpy")  # all data are drawn from its generators
        if file:
            self.sources.add_file(file.name, file)
        values = _Values(self.sources, file, read_packages)
        digest = values.digest(subject)  # which also finds the rest of the sources
        installed = _distributions()
        libraries = [name for top in self.sources.libraries for name in installed.get(top, [])]
        self.parts = {
            _VALUES: digest.hex(),
            "Python": "{}.{}".format(*sys.version_info),
            **versions,
            **{name: version(name) for name in libraries},
            **{name: code_digest(path) for name, path in self.sources.files.items()},
        }
        self.user_modules = values.user_modules
        self.text = hashlib.sha256(json.dumps(self.parts, sort_keys=True).encode()).hexdigest()
        for name, path in self.sources.files.items():
            _require_current(name, path, self.parts[name])

    @property
    def code_hash(self) -> str:
        """A hash of the object's values and source files that ignores library versions."""
        digests = [self.parts[name] for name in (_VALUES, *sorted(self.sources.files))]
        return hashlib.sha256(json.dumps(digests).encode()).hexdigest()


def changes(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    """Describe each file or version that differs between two `Fingerprint.parts` dicts."""
    found = []
    for name in sorted(old.keys() & new.keys() - {_VALUES}):
        if old[name] != new[name] and name.endswith(".py"):
            found.append(f"{name} was edited")
        elif old[name] != new[name]:
            found.append(f"{name} was {old[name]} and is now {new[name]}")
    return found


def _require_current(name: str, path: Path, digest: str) -> None:
    """Refuse a stale module, whose results would be stored as those of the edited file."""
    module = sys.modules.get(module_name(name))
    if module is None:
        return
    spec, then = _first_seen.get(path, (None, digest))
    if spec is module.__spec__ and then != digest:
        raise UsageError(
            f"{name} was edited after this program imported it, so its old code would run. "
            "Reload it with importlib.reload, or restart Python"
        )
    _first_seen[path] = module.__spec__, digest


class _Values:
    """Hashes an object by all that it holds, and notes the modules that it meets on the way.

    A function holds its code, defaults, closure and the globals that it names. So a script or a
    notebook needs no file: only what the object uses of it counts.
    """

    def __init__(self, sources: Sources, named_file: Path | None, read: tuple[str, ...]) -> None:
        self.user_modules: set[ModuleType] = set()
        self._sources, self._named_file, self._read_packages = sources, named_file, read
        self._open: set[int] = set()
        self._done: dict[int, tuple[object, bytes]] = {}
        self._is_read: dict[str, bool] = {}

    def digest(self, subject: object) -> bytes:
        if type(subject) in _PLAIN:
            text = subject if isinstance(subject, bytes) else repr(subject).encode()
            return hashlib.sha256(text).digest()
        if id(subject) in self._open or len(self._open) > _DEEPEST:
            return b""
        if isinstance(subject, type) and (pinned := vars(subject).get("__fingerprint__")):
            return bytes.fromhex(pinned)
        if id(subject) not in self._done:
            self._open.add(id(subject))
            parts = b"".join(map(self.digest, self._parts(subject)))
            self._open.remove(id(subject))
            # The subject is kept, or its address could pass to another object.
            self._done[id(subject)] = subject, hashlib.sha256(parts).digest()
        return self._done[id(subject)][1]

    def _parts(self, subject: Any) -> Iterator[object]:
        yield type(subject).__name__
        if type(subject) in (list, tuple):
            yield from subject
        elif isinstance(subject, set | frozenset):
            yield from sorted(map(self.digest, subject))
        elif type(subject) is dict:
            yield from subject.items()
        elif isinstance(subject, np.ndarray):
            yield str(subject.dtype), subject.shape
            yield subject.tolist() if subject.dtype.hasobject else subject.tobytes()
        elif isinstance(subject, CodeType):
            yield subject.co_code, subject.co_consts, subject.co_names
        elif isinstance(subject, MethodType):
            yield subject.__func__, subject.__self__
        elif isinstance(subject, ModuleType):
            yield _members(subject) if self._meet(subject.__name__) else subject.__name__
        elif isinstance(subject, type):
            yield subject.__qualname__
            read = self._meet(subject.__module__)
            yield (subject.__bases__, _members(subject)) if read else subject.__module__
        elif isinstance(subject, FunctionType):
            yield from self._function(subject)
        else:
            yield from self._state(subject)

    def _function(self, function: FunctionType) -> Iterator[object]:
        yield function.__qualname__
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # not yet assigned
                yield cell.cell_contents
        if not self._meet(function.__module__):
            yield function.__module__
            return
        code = function.__code__
        yield code, function.__defaults__, function.__kwdefaults__
        named = sorted(_names(code) & function.__globals__.keys())
        yield [function.__globals__[name] for name in named if not name.startswith("__")]
        if function.__module__ == "__main__":
            self._add_late_imports(code)

    def _add_late_imports(self, code: CodeType) -> None:
        """Those inside a function of a script or a notebook's cell."""
        with suppress(SyntaxError):
            for node in ast.walk(ast.parse("".join(linecache.getlines(code.co_filename)))):
                if isinstance(node, ast.FunctionDef) and node.name == code.co_name:
                    self._sources.add_imports(node)

    def _state(self, subject: Any) -> Iterator[object]:
        yield type(subject)
        if (torch := sys.modules.get("torch")) and isinstance(subject, torch.Tensor):
            yield subject.detach().cpu().to_dense().double().numpy()  # its pickle holds an address
        elif hasattr(type(subject), "iloc") and hasattr(subject, "axes"):
            yield subject.to_numpy(), [np.asarray(axis) for axis in subject.axes]
            yield repr(np.atleast_1d(subject.dtypes).tolist())
        elif isinstance(subject, property):
            yield subject.fget
        elif wrapped := getattr(subject, "__dict__", {}).get("__wrapped__"):
            yield wrapped
        elif isinstance(subject, staticmethod | classmethod):
            yield subject.__func__
        else:
            try:
                recipe = subject.__reduce_ex__(4)
            except Exception:  # such as a lock or an open file, which holds no setting
                return
            yield [list(part) if isinstance(part, Iterator) else part for part in recipe]

    def _meet(self, name: str) -> bool:
        """Note a module. Returns whether its code is hashed, and not only its name."""
        module = sys.modules.get(name)
        if module is None or name == "__main__":
            return True
        if name not in self._is_read:
            file = vars(module).get("__file__")
            if users := bool(file and is_users(Path(file))):
                self.user_modules.add(module)
            if not (file and Path(file) == self._named_file):
                self._sources.add_module(name)
            self._is_read[name] = users or name.startswith(self._read_packages)
        return self._is_read[name]


def _members(holder: type | ModuleType) -> dict[str, Any]:
    """What its author defined, without what Python keeps there for itself."""
    return {
        name: value
        for name, value in vars(holder).items()
        if name != "_abc_impl"
        and not name.startswith("__annotat")
        and (not name.startswith("__") or isinstance(value, FunctionType))
    }


def _names(code: CodeType) -> set[str]:
    nested = (_names(inner) for inner in code.co_consts if isinstance(inner, CodeType))
    return set(code.co_names).union(*nested)
