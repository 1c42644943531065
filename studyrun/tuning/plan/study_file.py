"""Reading a study file, and refusing all that would fail or mislead once it ran."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

import tomli_w

from studyrun.errors import UsageError, located, require, unknown
from studyrun.estimators.knobs import Knob
from studyrun.estimators.recipe import (
    HONEST_PAPER,
    KNOBS,
    METHOD,
    PAPER,
    RECIPES,
    Recipe,
    recipe_from_table,
)
from studyrun.estimators.training.knobs import CONTEXTS
from studyrun.estimators.variants import VARIANTS
from studyrun.registry import UserCode
from studyrun.settings import SEED, TABLE, TEXT, Rule, check_keys, one_of, parse_toml, read_toml
from studyrun.tasks import LEARNER_TASK, TABLE_TASK, TASKS
from studyrun.tasks.cell import Cell
from studyrun.tuning.comparison.plan import DEFAULT_TASKS, read_estimators, read_tasks
from studyrun.tuning.plan.cells import cells_of, combinations, listed, tables_of
from studyrun.tuning.plan.from_python import as_plain
from studyrun.tuning.plan.space import Space
from studyrun.tuning.plan.study import (
    LOWER_BOUND,
    REPLICATES,
    Budget,
    Grid,
    Regime,
    Resources,
    Study,
)
from studyrun.tuning.plan.sweep_file import read_sweep
from studyrun.tuning.report.kinds import REPORTS

_KEYS = [
    *("title", "description", "report", "seed", "objectives", "files"),
    *("budget", "resources", "space", "regime", "sweep", "grid", "comparison"),
]
_REGIME_TABLES = ["search", "confirm", "space", "start"]
_NAME = Rule(
    "text of 1 to 100 printable characters",
    lambda value: isinstance(value, str) and 0 < len(value) <= 100 and value.isprintable(),
)
_FOLDER_NAME = Rule(
    "usable as a folder's name",
    lambda value: _NAME.holds(value) and "/" not in value and not value.startswith("."),
)
_OBJECTIVES = Rule(
    '["error"] or ["error", "cost"]', lambda value: value in (["error"], ["error", "cost"])
)


def shipped_studies() -> dict[str, Path]:
    """The study files that come with studyrun, by name."""
    paths = (Path(str(entry)) for entry in files("studyrun.studies").iterdir())
    return {path.stem: path for path in sorted(paths) if path.suffix == ".toml"}


def load_study(study: str | Path | Mapping[str, Any], overrides: Mapping[str, Any] = {}) -> Study:
    """Read and check a study.

    Args:
        study: A shipped study's name, a study file, or a dict shaped like that file with a `name`.
        overrides: These replace its `seed`, and keys of its `[budget]`.

    Raises:
        UsageError: For any mistake, with the place where it is.
    """
    with located("--set"):
        check_keys(overrides, ["seed", *Budget.__dataclass_fields__])
        SEED.check("seed", overrides.get("seed", 0))
        Budget.from_table(_of_budget(overrides))
    if isinstance(study, Mapping):
        code = UserCode()
        with located("the study"):
            check_keys(study, study, required=["name"])
            table = as_plain(study, code)
            name = _FOLDER_NAME.check("name", table.pop("name"))
            return _study(name, None, code, tomli_w.dumps(table), table, dict(overrides))
    path = Path(study)
    if not path.is_file() and not path.suffix:
        if str(study) not in shipped_studies():
            raise unknown("study", str(study), shipped_studies())
        path = shipped_studies()[str(study)]
    with located(str(path)):
        code = UserCode(path.parent)
        return _study(path.stem, path.absolute(), code, *read_toml(path), dict(overrides))


def as_it_began(study: Study, source: str) -> Study:
    """Return a study as an earlier text of its file, `source`, gave it."""
    with located(f"the {study.name}.toml that began these results"):
        table = parse_toml(source)
        return _study(study.name, study.path, study.code, source, table, study.overrides)


def _of_budget(overrides: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in overrides.items() if key != "seed"}


def _study(
    study_name: str,
    path: Path | None,
    code: UserCode,
    source: str,
    table: Mapping[str, Any],
    overrides: dict[str, Any],
) -> Study:
    check_keys(table, _KEYS)
    with located("[budget]"):
        budget = Budget.from_table(
            TABLE.check("it", table.get("budget", {})) | _of_budget(overrides)
        )
    with located("[resources]"):
        resources = Resources.from_table(TABLE.check("it", table.get("resources", {})))
    with located("[space]"):
        space = TABLE.check("it", table.get("space", {}))
        # A regime may add the variant or the critic that declares any other knob.
        Space.from_table({knob: space[knob] for knob in space if knob in KNOBS}, code)

    by_entry: list[tuple[str, Regime]] = []
    for name, entry in _named_entries(table, "regime"):
        with located(f"regime {name!r}"):
            by_entry += [(name, regime) for regime in _regimes(name, entry, space, code)]
    regimes = [regime for _, regime in by_entry]
    for position, entry in enumerate(_entries(table, "sweep"), 1):
        with located(f"sweep {position}"):
            for regime, sweep in read_sweep(entry, by_entry, code):
                regime.sweeps.append(sweep)
    with located("[space]"):
        variants = {name for regime in regimes for name in regime.space.extremes("variant")}
        given = {knob for regime in regimes for knob in regime.space.knobs}
        _check_used(given, (knob for r in regimes for knob in r.space.declared), variants)
    if "comparison" in table:
        for key in table.keys() & {"space", "regime", "sweep", "grid"}:
            raise UsageError(f"a study with a [comparison] takes no {key}. Give that its own study")
        with located("[comparison]"):
            regimes = list(_compared(TABLE.check("it", table["comparison"]), code))
    grids: list[Grid] = []
    for name, entry in _named_entries(table, "grid"):
        with located(f"grid {name!r}"):
            grids.append(_grid(name, entry, budget, code))
    names = Counter([regime.name for regime in regimes] + [grid.name for grid in grids])
    if not names:
        raise UsageError("a study needs at least one [[regime]] or [[grid]]")
    [(commonest, count)] = names.most_common(1)
    require(count == 1, "name", "different for every regime and grid", commonest)

    return Study(
        name=study_name,
        path=path,
        code=code,
        source=source,
        title=TEXT.check("title", table.get("title", study_name)),
        description=TEXT.check("description", table.get("description", "")),
        report=one_of(REPORTS).check("report", table.get("report", "standard")),
        seed=SEED.check("seed", overrides.get("seed", table.get("seed", 0))),
        objectives=_OBJECTIVES.check("objectives", table.get("objectives", ["error"])),
        budget=budget,
        resources=resources,
        regimes=regimes,
        grids=grids,
        files=_files(listed(table.get("files", [])), regimes, grids, code),
        overrides=overrides,
    )


def _entries(table: Mapping[str, Any], kind: str) -> list[dict[str, Any]]:
    entries = table.get(kind, [])
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise UsageError(f"{kind} must be written [[{kind}]], with double brackets")
    return entries


def _named_entries(table: Mapping[str, Any], kind: str) -> Iterator[tuple[str, dict[str, Any]]]:
    for position, entry in enumerate(_entries(table, kind), 1):
        with located(f"{kind} {position}"):
            check_keys(entry, entry, required=["name"])
            name = _NAME.check("name", entry["name"])
        yield name, {key: value for key, value in entry.items() if key != "name"}


def _regimes(
    name: str, entry: dict[str, Any], study_space: Mapping[str, Any], code: UserCode
) -> Iterator[Regime]:
    """One for each combination of the entry's listed settings."""
    for key in entry.keys() - set(_REGIME_TABLES):
        if isinstance(entry[key], dict):
            raise unknown("key", key, _REGIME_TABLES)
    start = TABLE.check("start", entry.pop("start", {}))
    if entry.get("task") == TABLE_TASK:
        entry = _in_halves(entry, study_space, code)
    check_keys(entry, entry, required=["search", "confirm"])
    search, confirm = (tables_of(key, entry.pop(key)) for key in ("search", "confirm"))
    with located("space"):
        space = Space.from_table({**study_space, **TABLE.check("it", entry.pop("space", {}))}, code)
    with located("start"):
        start = space.parameters(start)
    varied = {key for table in search + confirm for key in table}
    if one_product := len(search) == len(confirm) == 1:
        rule = f"over {', '.join(search[0])}"
        require(search[0].keys() == confirm[0].keys(), "confirm", rule, confirm[0])
    for key in varied & entry.keys():
        raise UsageError(f"{key} is set both for the whole regime and under search or confirm")

    named_by = sorted(key for key, values in entry.items() if isinstance(values, list))
    for shared in combinations(entry):
        seen, unseen = (
            cells_of([shared | table for table in tables], code) for tables in (search, confirm)
        )
        if entry.get("task") != TABLE_TASK:
            _check_truths(seen, unseen)
        searched = space if seen[0].task.has_contexts else space.without(CONTEXTS)
        with located("space"):
            _check_recipes(searched.corners(seen[0].samples), seen + unseen)
            if not searched.varies:
                raise UsageError("nothing in it varies. To run fixed recipes, use a [[grid]]")
        with located(f"the {PAPER} recipe"):
            _check_recipes([RECIPES[PAPER], RECIPES[HONEST_PAPER]], seen + unseen)
        settings = {key: value for key, value in seen[0].to_dict().items() if key not in varied}
        if not one_product:  # its tasks may have different settings
            tables = [cell.to_dict() for cell in seen + unseen]
            settings = {k: v for k, v in settings.items() if all(t.get(k) == v for t in tables)}
        full_name = " ".join([name, *(f"{key}={settings[key]}" for key in named_by)])
        yield Regime(full_name, settings, seen, unseen, searched, start)


def _compared(table: dict[str, Any], code: UserCode) -> Iterator[Regime]:
    """A regime for each estimator, all on the same cells."""
    check_keys(table, ["estimators", "tasks"], required=["estimators"])
    tasks = read_tasks(table.get("tasks", DEFAULT_TASKS))
    seen, unseen = (cells_of(tables_of(key, tasks[key]), code) for key in ("search", "confirm"))
    _check_truths(seen, unseen)
    for name, space, untuned in read_estimators(table["estimators"], code):
        with located(f"estimator {_NAME.check('its name', name)!r}"):
            _check_recipes([untuned, *space.corners(seen[0].samples)], seen + unseen)
        yield Regime(name, {}, seen, unseen, space, untuned=untuned)


def _in_halves(
    entry: dict[str, Any], study_space: Mapping[str, Any], code: UserCode
) -> dict[str, Any]:
    """A table has no truth: one half of it is searched for a lower bound, the other confirms it."""
    for key in entry.keys() & {"search", "confirm", "half"}:
        raise UsageError(f"{key} must be left out for a table, which is split in two by itself")
    space = {**study_space, **TABLE.check("space", entry.get("space", {}))}
    rule = "a table's search maximises a held-out lower bound"
    for knob, value in (LOWER_BOUND | {METHOD.name: METHOD.default}).items():
        if knob != "report_negatives":
            require(
                space.get(knob, value) == value, knob, f"{value!r}, since {rule}", space.get(knob)
            )
    for name in Space.from_table(space, code).extremes("variant"):
        require(
            not VARIANTS.find(name, code).critic,
            "variant",
            f"one with a free critic, since {rule}",
            name,
        )
    settings = {
        key: value for key, value in entry.items() if key not in ("task", "samples", "space")
    }
    rows = TASKS.find(TABLE_TASK).from_table(settings).with_files(code).most_rows
    halves = {"search": {"half": "search"}, "confirm": {"half": "confirm"}}
    return {"samples": rows, **entry, **halves, "space": LOWER_BOUND | space}


def _check_truths(seen: list[Cell], unseen: list[Cell]) -> None:
    def identity(cell: Cell) -> object:
        if not cell.task.finite:
            raise UsageError(
                f"a search needs a finite truth to take an MSE against, and that of [{cell.key}] "
                "is infinite or unknown. Study such a cell in a [[grid]]"
            )
        if cell.task.truth_key == "0":
            raise UsageError(f"a search needs a truth above 0, and that of [{cell.key}] is 0")
        return cell.task.truth_key

    searched = {identity(cell) for cell in seen}
    rule = "over cells with at least 2 different truths, or it would only learn the answer"
    require(len(searched) >= 2, "search", rule, [cell.key for cell in seen])
    for cell in unseen:
        require(identity(cell) not in searched, "confirm", "on truths not in search", cell.key)


def _check_recipes(recipes: Iterable[Recipe], cells: list[Cell]) -> None:
    for recipe in recipes:
        with recipe.code.importable():
            recipe.estimator.check(recipe)
        for cell in cells:
            recipe.lay_out(cell)


def _check_used(given: Iterable[str], declared: Iterable[Knob], variants: set[str]) -> None:
    """A knob that several recipes share need not suit them all, but a variant's must suit one."""
    names = {knob.name for knob in declared}
    check_keys(dict.fromkeys(given), [*KNOBS, *names])
    of_variants = {knob.name for variant in VARIANTS.values() for knob in variant.knobs}
    for knob in given:
        if knob in of_variants and knob not in names:
            known = ", ".join(sorted(variants))
            raise UsageError(f"{knob} has no effect with the variants here ({known}). Remove it")


def _grid(name: str, entry: dict[str, Any], budget: Budget, code: UserCode) -> Grid:
    check_keys(entry, entry, required=["recipes"])
    replicates = REPLICATES.check("replicates", entry.pop("replicates", budget.replicates))
    given, shared = entry.pop("recipes"), TABLE.check("knobs", entry.pop("knobs", {}))
    tables = (
        given
        if isinstance(given, dict)
        else {TEXT.check("recipes", base): {"base": base} for base in listed(given)}
    )
    require(bool(tables), "recipes", "a list of names, or a table of recipes", given)
    cells, recipes = cells_of([entry], code), {}
    for label, table in tables.items():
        with located(f"recipe {label!r}"):
            recipes[label] = recipe_from_table(TABLE.check("it", table), code, shared)
            _check_recipes([recipes[label]], cells)
    with located("knobs"):
        declared = [knob for recipe in recipes.values() for knob in recipe.knobs.values()]
        _check_used(shared, declared, {recipe.variant for recipe in recipes.values()})
    return Grid(name, cells, recipes, replicates)


def _files(
    extra: list[Any], regimes: list[Regime], grids: list[Grid], code: UserCode
) -> dict[str, Path]:
    cells = [cell for regime in regimes for cell in regime.cells]
    cells += [cell for grid in grids for cell in grid.cells]
    parts = [cell.task_name for cell in cells]
    parts += [name for regime in regimes for name in regime.space.part_names]
    for sweep in (sweep for regime in regimes for sweep in regime.sweeps):
        parts += sweep.part_names
    recipes = [recipe for grid in grids for recipe in grid.recipes.values()]
    for recipe in recipes + [regime.untuned for regime in regimes if regime.untuned]:
        parts += [recipe[name] for name, knob in recipe.knobs.items() if knob.parts]
    extra = [TEXT.check("files", name) for name in extra]
    extra += [cell.to_dict()["file"] for cell in cells if cell.task_name == TABLE_TASK]
    parts += [cell.to_dict()["learner"] for cell in cells if cell.task_name == LEARNER_TASK]
    named = {name: code.find_file(name) for name in extra}
    return dict(sorted((code.sources(parts).files | named).items()))
