"""Published findings in MLflow, from their page and guidelines.json, without their record."""

import hashlib
import re
import tempfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from markdown_it import MarkdownIt

from studyrun.errors import UsageError
from studyrun.reporting.blocks import REPORT, Picture
from studyrun.reporting.experiment import DESCRIPTION, Experiment, TrialRun, description
from studyrun.reporting.html_page import render_page
from studyrun.reporting.tracking import Tracking
from studyrun.tuning.advice.published import current_advice, opened
from studyrun.tuning.report.markdown import FIGURE_PATTERN, PAGE
from studyrun.tuning.report.mirror import accuracy_metrics
from studyrun.tuning.wording import describe_recipe

Entry = Mapping[str, Any]


def mirror_published(tracking: Tracking, guidelines: Path) -> None:
    now = int(1000 * time.time())
    with opened(guidelines) as table:
        name, entries = f"{table['study']} (published)", table["guidelines"]
        runs = [(entry["regime"], run) for entry in entries for run in _regime_runs(entry)]
        runs += [(grid, _grid_run(row)) for grid, rows in table["grids"].items() for row in rows]
        described = [*entries, *table.get("lower_bounds", [])]
    if not guidelines.with_name(PAGE).is_file():
        raise UsageError(f"{guidelines.parent} has no {PAGE}. `studyrun publish` writes both files")
    page = _page(guidelines.parent, name)

    experiment = Experiment(tracking, name, hashlib.md5(page.encode()).hexdigest())
    for number, (group, run) in enumerate(runs):
        if number not in experiment:
            experiment.add(number, group, run, now, now)
    for entry in described:
        tags = {DESCRIPTION: description([current_advice(entry), *entry["caveats"]])}
        metrics = {
            key: entry[key]["value"] for key in ("nmse", "times_floor", "nats") if key in entry
        }
        run_id = experiment.group_run(entry["regime"])
        experiment.log(run_id, entry["settings"], _known(metrics), now, tags=tags)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, REPORT).write_text(page, encoding="utf-8")
        for group in [*(entry["regime"] for entry in described), *table["grids"]]:
            experiment.conclude(group, [Path(folder, REPORT), guidelines])
    experiment.present(f"{entry['regime']}. {current_advice(entry)}" for entry in described)


def _regime_runs(entry: Entry) -> Iterator[TrialRun]:
    found = entry["confirmation"]
    plain = [own["result"] for own in found.get("plain", [])]
    baselines = [found["paper"], found["honest_paper"], *plain]
    for own in [found["finalist"], *found["runners_up"], *baselines]:
        parameters = {"stage": "confirmation", "recipe": own["label"], **own["recipe"]}
        metrics = accuracy_metrics(_known(own["accuracy"]))
        yield TrialRun(f"{own['label']} (confirmation)", parameters, metrics)
    for own in entry.get("proposals") or entry.get("front", []):
        name = describe_recipe(own["recipe"]).partition(" with ")[0]
        metrics = {"nmse": own["search_nmse"], "seconds_an_estimate": own["seconds"]}
        yield TrialRun(f"{name} (search)", {"stage": "search", **own["recipe"]}, _known(metrics))


def _grid_run(row: Entry) -> TrialRun:
    metrics = {"truth": row["truth"], "mean": row["mean"]["value"], **row["accuracy"]}
    parameters = {"stage": "grid", "recipe": row["label"], **row["cell"]}
    return TrialRun(f"{row['label']} (grid)", parameters, accuracy_metrics(_known(metrics)))


def _known(metrics: Mapping[str, float | None]) -> dict[str, float]:
    return {name: float("nan") if value is None else value for name, value in metrics.items()}


def _page(folder: Path, title: str) -> str:
    """The Markdown page as HTML that needs no other file."""

    def embedded(link: re.Match[str]) -> str:
        return f'src="{Picture((folder / link[1]).read_bytes(), "").data_uri}"'

    body = MarkdownIt().enable("table").render((folder / PAGE).read_text(encoding="utf-8"))
    body = re.sub(f'src="({FIGURE_PATTERN})"', embedded, body)
    return render_page(title, "", [], "published.html", body=body)
