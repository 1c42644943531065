"""A hash of what a learner computes with, so that a changed one never meets stale fits.

It follows the user's functions through their code, defaults, closures and the globals that they
name. Installed libraries count by name and version. A file read while fitting is not seen.
"""

import dis
import hashlib
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

_PLAIN = (type(None), bool, int, float, complex, str, bytes, type(...))
# In place of studyrun's version, so that an upgrade keeps stored fits in use. Change it with
# anything outside `generalization` that changes a fit, such as how seeds are derived.
_SAME_FITS_SINCE = "0.2.0"
_DEEPEST = 150  # short of Python's limit on recursion
# What a class holds besides its author's definitions.
_BOOKKEEPING = ("__module__", "__doc__", "__firstlineno__", "__slotnames__", "_abc_impl")


class Fingerprint:
    def __init__(self, subject: object) -> None:
        # Those that a worker may not be able to import, which must travel by value.
        self.user_modules: set[ModuleType] = set()
        self._open: set[int] = set()
        self._done: dict[int, tuple[object, bytes]] = {}
        self.text = self._digest(subject).hex()

    def _digest(self, subject: object) -> bytes:
        if type(subject) in _PLAIN:
            text = subject if isinstance(subject, bytes) else repr(subject).encode()
            return hashlib.sha256(text).digest()
        if id(subject) in self._open or len(self._open) > _DEEPEST:
            return b""
        if id(subject) not in self._done:
            self._open.add(id(subject))
            parts = b"".join(map(self._digest, self._parts(subject)))
            self._open.remove(id(subject))
            # The subject is kept, or its address could pass to another object.
            self._done[id(subject)] = subject, hashlib.sha256(parts).digest()
        return self._done[id(subject)][1]

    def _parts(self, subject: Any) -> Iterator[object]:
        yield type(subject).__name__
        if type(subject) in (list, tuple):
            yield from subject
        elif isinstance(subject, set | frozenset):
            yield from sorted(map(self._digest, subject))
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
            yield _public(vars(subject)) if self._is_own(subject) else _edition(subject.__name__)
        elif isinstance(subject, FunctionType | type):
            yield from self._definition(subject)
        else:
            yield from self._state(subject)

    def _definition(self, subject: FunctionType | type) -> Iterator[object]:
        yield subject.__qualname__
        own = self._is_own(sys.modules.get(subject.__module__))
        if not own:
            yield _edition(subject.__module__ or "")
        if isinstance(subject, type):
            if own:
                yield subject.__bases__, _public(vars(subject))
            return
        for cell in subject.__closure__ or ():
            with suppress(ValueError):  # not yet assigned
                yield cell.cell_contents
        if own:
            yield subject.__code__, subject.__defaults__, subject.__kwdefaults__
            named = sorted(_names(subject.__code__) & subject.__globals__.keys())
            yield [subject.__globals__[name] for name in named if not name.startswith("__")]
            yield list(_imported_inside(subject.__code__))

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

    def _is_own(self, module: ModuleType | None) -> bool:
        """Whether it is to be read: the user's code, or the shipped learners."""
        if module is None or module.__name__ == "__main__":
            return True
        if module.__name__.partition(".")[0] == "studyrun":
            return module.__name__.startswith("studyrun.generalization")
        file = vars(module).get("__file__")
        if not file or _installed(file):
            return False
        self.user_modules.add(module)
        return True


def _public(members: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: value
        for name, value in members.items()
        if name not in _BOOKKEEPING
        and (not name.startswith("__") or isinstance(value, FunctionType))
    }


def _names(code: CodeType) -> set[str]:
    nested = (_names(inner) for inner in code.co_consts if isinstance(inner, CodeType))
    return set(code.co_names).union(*nested)


def _imported_inside(code: CodeType) -> Iterator[ModuleType]:
    """The user's own modules that a function imports only when it is called."""
    for step in dis.get_instructions(code):
        if step.opname == "IMPORT_NAME":
            with suppress(Exception):  # the fit that meets this import will report it
                spec = find_spec(step.argval.partition(".")[0])
                if spec and not (spec.origin and _installed(spec.origin)):
                    yield import_module(step.argval)
        elif isinstance(step.argval, CodeType):
            yield from _imported_inside(step.argval)


def _edition(module: str) -> tuple[str, str]:
    name = module.partition(".")[0]
    if name == "studyrun":
        return module, _SAME_FITS_SINCE
    package = sys.modules.get(name)
    return module, str(vars(package).get("__version__", "")) if package else ""


@cache
def _installed(file: str) -> bool:
    path = Path(file).resolve()
    if path.suffix != ".py" or {"site-packages", "dist-packages"} & set(path.parts):
        return True
    return path.is_relative_to(Path(sysconfig.get_path("stdlib")).resolve())
