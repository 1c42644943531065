"""A user's source files, and what they import.

Stored results stay in use only while the code behind them means the same. This finds that code by
reading its import statements, those inside functions too, and runs none of it.
"""

import ast
import hashlib
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

_DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)
_IMPORTING_CALLS = ("import_module", "__import__")


class Sources:
    """The user's files that some code needs, and the installed packages that those import.

    Attributes:
        files: Each file, by the name that it has from its import root, as in `models/net.py`.
        libraries: The top-level names of the installed packages.
    """

    def __init__(self) -> None:
        self.files: dict[str, Path] = {}
        self.libraries: set[str] = set()

    def add_file(self, name: str, path: Path, beside: Path | None = None) -> None:
        """Add a file and all that it imports. Modules are also sought in the folder `beside`."""
        if name in self.files:
            return
        self.files[name] = path
        with suppress(SyntaxError):  # whoever imports it will report that
            self.add_imports(ast.parse(path.read_bytes()), Path(name).parent.parts, beside)

    def add_imports(
        self, code: ast.AST, package: tuple[str, ...] = (), beside: Path | None = None
    ) -> None:
        """Add all that `code` imports. `package` is where its relative imports start."""
        for module in _imported(code, package):
            self.add_module(module, beside)

    def add_module(self, module: str, beside: Path | None = None) -> None:
        """Add a module by its dotted name, with the packages above it."""
        parts = module.split(".")
        if parts[0] in ("", "__main__", "studyrun"):
            return
        spec = None
        with suppress(ValueError):  # a module that was made in memory has no spec
            spec = find_spec(parts[0])
        if spec is None and beside:
            spec = PathFinder.find_spec(parts[0], [str(beside)])
        if spec is None:
            return
        locations = spec.submodule_search_locations or [spec.origin or ""]
        for location in map(Path, locations):
            if not is_users(location):
                self.libraries.add(parts[0])
                continue
            for depth in range(1, len(parts) + 1):
                stem, path = "/".join(parts[:depth]), location.joinpath(*parts[1:depth])
                if (path / "__init__.py").is_file():
                    self.add_file(f"{stem}/__init__.py", path / "__init__.py", beside)
                elif path.with_suffix(".py").is_file():
                    self.add_file(f"{stem}.py", path.with_suffix(".py"), beside)


def module_name(file_name: str) -> str:
    """Convert a file name to a dotted module name: `models/net.py` becomes `models.net`."""
    return file_name.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def is_users(path: Path) -> bool:
    """Whether a module's file or a package's folder is the user's, and not installed."""
    if not (path.suffix == ".py" or path.is_dir()):
        return False
    path = path.resolve()
    if {"site-packages", "dist-packages"} & set(path.parts):
        return False
    homes = Path(sysconfig.get_path("stdlib")), Path(__file__).parent
    return not any(path.is_relative_to(home.resolve()) for home in homes)


def file_digest(path: Path) -> str:
    """Return the SHA-256 hash of a file's bytes, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def code_digest(path: Path) -> str:
    """Hash a Python file's code, ignoring its comments, docstrings and layout."""
    try:
        tree = ast.parse(path.read_bytes())
    except SyntaxError:
        return file_digest(path)
    for node in ast.walk(tree):
        if isinstance(node, _DOCUMENTED) and ast.get_docstring(node):
            del node.body[0]
    return hashlib.sha256(ast.dump(tree).encode()).hexdigest()


def _imported(code: ast.AST, package: tuple[str, ...]) -> Iterator[str]:
    """Dotted names, of which some may turn out to be a module's attributes."""
    for node in ast.walk(code):
        match node:
            case ast.Import(names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(module, names, level):
                above = package[: len(package) - level + 1] if level else ()
                for alias in names:
                    yield ".".join([*above, *filter(None, [module]), alias.name])
            case ast.Call(ast.Name(called) | ast.Attribute(attr=called), [ast.Constant(str(name))]):
                if called in _IMPORTING_CALLS:
                    yield name
