"""A cell: a task with all its settings, and a budget of M samples."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from studyrun.errors import require
from studyrun.registry import UserCode
from studyrun.settings import TEXT, check_keys, whole
from studyrun.tasks import TASKS, Task
from studyrun.tasks.draws import try_out
from studyrun.tasks.maps import NO_MAP, Mapped

_SAMPLES = whole(8, 100_000_000)
MAX_VALUES = 500_000_000  # in one replicate's data: 2 GB as float32


@dataclass(frozen=True)
class Cell:
    """A task with all its settings, and the number of rows that one estimate may use.

    Attributes:
        task_name: The task's name, as a study file gives it.
        task: The task, behind its map if it has one.
        samples: M, the number of rows.
        map: The map as the user wrote it, or None if there was no such key.
        code: Where a user's task was found.

    Example:
        >>> Cell.from_table({"task": "uniform-noise", "width": 0.5, "samples": 1000}).key
        'dimension=1 samples=1000 task=uniform-noise width=0.5'
    """

    task_name: str
    task: Task
    samples: int
    map: str | None = None
    code: UserCode = field(default_factory=UserCode, compare=False, repr=False)

    @classmethod
    def from_table(
        cls, table: Mapping[str, Any], code: UserCode | None = None, *, tried: bool = False
    ) -> "Cell":
        """Build a cell from a flat dict of `task`, `samples`, `map` and the task's settings.

        Args:
            table: Those keys and their values. `task` is a name, or a subclass of `Task`.
            code: Where a user's task is found. By default, in the current folder.
            tried: Whether a user's task was tried out before. If not, a few rows are drawn from it.
        """
        check_keys(table, table, required=["task"])
        settings = dict(table)
        code = code or UserCode()
        name = TASKS.name_of(settings.pop("task"), code)
        task_class = TASKS.find(name, code)
        task_keys = task_class.__dataclass_fields__
        check_keys(settings, ["samples", *task_keys, "map"], required=["samples"])
        samples = _SAMPLES.check("samples", settings.pop("samples"))
        mapped = "map" in settings and "map" not in task_keys
        through = TEXT.check("map", settings.pop("map")) if mapped else None
        with code.importable():
            task = task_class.from_table(settings).with_files(code)
            if ":" in name and not tried:
                try_out(task)
            if not tried:
                task.require_truth_for(samples)
            if through is not None and through != NO_MAP:
                task = Mapped(task, through)
            most = min(MAX_VALUES // task.columns, task.most_rows)
        require(samples <= most, "samples", f"at most {most:,} at {task.columns} columns", samples)
        return cls(name, task, samples, through, code)

    def to_dict(self) -> dict[str, Any]:
        """The table that `from_table` takes, with every default filled in."""
        task = self.task.task if self.map and isinstance(self.task, Mapped) else self.task
        through = {"map": self.map} if self.map else {}
        return {"task": self.task_name, **asdict(task), **through, "samples": self.samples}

    @property
    def key(self) -> str:
        """The canonical string that identifies this cell, from which its seeds are hashed."""
        return cell_key(self.to_dict())


def cell_key(table: Mapping[str, Any]) -> str:
    """Format a cell's settings as its identifying string: `name=value`, sorted by name."""
    return " ".join(f"{name}={json.dumps(table[name]).strip(chr(34))}" for name in sorted(table))
