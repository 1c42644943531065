"""The one record of a study: Optuna's database. docs/formats.md describes what it holds.

Every write is one SQLite transaction, and any prefix of them is a state to resume from.
"""

import json
import math
import uuid
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import optuna
from optuna.exceptions import DuplicatedStudyError
from optuna.storages import RDBStorage
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState, create_trial

from studyrun.databases import BUSY_SECONDS, checked_query, sqlite_url
from studyrun.errors import UsageError
from studyrun.estimators.recipe import without_defaults
from studyrun.files import replacing
from studyrun.outputs import require_writable
from studyrun.runtime.fingerprint import Fingerprint
from studyrun.runtime.jobs import out_option
from studyrun.sources import code_digest, file_digest
from studyrun.tuning.folder import DATABASE, require_record
from studyrun.tuning.plan.study import Study, differences
from studyrun.tuning.trial import Job, Outcome, Trial

FORMAT_VERSION = 3
_HEADER = "studyrun"  # an Optuna study with no trials, whose attributes describe the whole
_MOST_CHANGES = 8  # that a message lists

optuna.logging.set_verbosity(optuna.logging.WARNING)


class Record:
    """A study's trials and their outcomes, in Optuna's database.

    Attributes:
        header: The study's metadata, such as its id, settings and software versions.
        trials: All the trials, in the order in which they were made.
        storage: The Optuna storage that holds them.
        on_new_trial: Called whenever a trial is added.
    """

    def __init__(self, folder: Path) -> None:
        """Open an existing record. Hold `locked(folder)` to write to it."""
        self.header = read_header(folder)
        self.folder = folder.absolute()
        patience = {"connect_args": {"timeout": BUSY_SECONDS}}
        self.storage = RDBStorage(sqlite_url(folder / DATABASE), patience, skip_table_creation=True)
        studies = self.storage.get_all_studies()
        self._series_ids = {
            study.study_name: self.storage.get_study_id_from_name(study.study_name)
            for study in studies
        }
        self.on_new_trial: Callable[[], None] = lambda: None
        self.trials: list[Trial] = []
        self._by_series: dict[str, list[Trial]] = defaultdict(list)
        for series_id in self._series_ids.values():
            for frozen in self.storage.get_all_trials(series_id, deepcopy=False):
                if "job" in frozen.user_attrs:
                    self._index(frozen)
        self.trials.sort(key=lambda trial: trial.id)

    @classmethod
    def of(cls, study: Study, folder: Path) -> Record:
        """Create the study's record, or open it and mend what an interruption left half done."""
        require_writable([folder / DATABASE], out_option())
        if not (folder / DATABASE).exists():
            _create(study, folder / DATABASE)
        record = cls(folder)
        record._check_same_meaning(study)
        record.note("format_version", FORMAT_VERSION)
        for key, digests in _digests(study).items():
            record.note(key, digests)
        record.note("study", _presentation(study))
        record._mend()
        return record

    def note(self, key: str, value: Any) -> None:
        """Store `value` under `key` in the study's metadata, `header`."""
        if self.header.get(key) != value:
            self.storage.set_study_user_attr(self._series_ids[_HEADER], key, value)
            self.header[key] = value

    def note_sweeps(self, regime: str, after: int, plans: list[dict[str, Any]]) -> None:
        """Store the plans of a regime's sweeps around the winner of `after` proposals."""
        self.note(sweeps_key(regime, after), plans)

    def series(self, name: str) -> list[Trial]:
        """Return the trials of the Optuna study with this name, such as `REGIME/search`."""
        return self._by_series.get(name, [])

    def standing(self) -> list[Trial]:
        """Return all the trials except the failed ones that a retry has replaced."""
        replaced = {trial.job.retries for trial in self.trials}
        return [trial for trial in self.trials if trial.id not in replaced]

    def add(self, job: Job, like: Trial | None = None) -> Trial:
        """Record a new trial whose recipe is already chosen, and return it.

        With `like`, it copies that trial's Optuna parameters, so that the sampler learns from it.
        """
        series_id = self._series_id(job.series)
        twin = self.storage.get_trial(like.id) if like else None
        template = create_trial(
            state=TrialState.RUNNING,
            params=twin.params if twin else None,
            distributions=twin.distributions if twin else None,
            user_attrs={"job": asdict(job)},
        )
        trial_id = self.storage.create_new_trial(series_id, template)
        return self._index(self.storage.get_trial(trial_id))

    def adopt(self, number: int, job: Job) -> Trial:
        """Attach `job` to the sampler's new Optuna trial `number`, and return that trial."""
        series_id = self._series_id(job.series)
        trial_id = self.storage.get_trial_id_from_study_id_trial_number(series_id, number)
        self.storage.set_trial_user_attr(trial_id, "job", asdict(job))
        return self._index(self.storage.get_trial(trial_id))

    def finish(self, trial: Trial, outcome: Outcome) -> None:
        """Store a trial's outcome, and tell the sampler its score."""
        self.storage.set_trial_user_attr(trial.id, "outcome", asdict(outcome))
        trial.outcome = outcome
        self._complete(trial)

    def _complete(self, trial: Trial) -> None:
        # Also for a failure: the sampler ignores Optuna's FAIL, and would stay in its region.
        values = [trial.objective]
        if len(self.objectives(trial.job.series)) > 1:
            # Being cheap is no merit in a recipe that is far less accurate.
            values.append(trial.cost if trial.succeeded and not trial.far_behind else math.inf)
        self.storage.set_trial_state_values(trial.id, TrialState.COMPLETE, values)

    def objectives(self, series: str) -> list[str]:
        """Return the names of what an Optuna study minimises. Only a search can have two."""
        return list(self.header["meaning"]["objectives"][: 2 if series.endswith("/search") else 1])

    def _series_id(self, name: str) -> int:
        if name not in self._series_ids:
            with suppress(DuplicatedStudyError):  # the sampler creates a search's own
                directions = [StudyDirection.MINIMIZE for _ in self.objectives(name)]
                self.storage.create_new_study(directions, name)
            self._series_ids[name] = self.storage.get_study_id_from_name(name)
        return self._series_ids[name]

    def _index(self, frozen: FrozenTrial) -> Trial:
        outcome = frozen.user_attrs.get("outcome")
        trial = Trial(
            id=frozen._trial_id,
            number=frozen.number,
            job=Job(**frozen.user_attrs["job"]),
            outcome=Outcome.from_table(outcome) if outcome else None,
        )
        self.trials.append(trial)
        self._by_series[trial.job.series].append(trial)
        self.on_new_trial()
        return trial

    def _mend(self) -> None:
        by_id = {trial.id: trial for trial in self.trials}
        for series_id in self._series_ids.values():
            for frozen in self.storage.get_all_trials(series_id, False, [TrialState.RUNNING]):
                trial = by_id.get(frozen._trial_id)
                if trial is None:  # half proposed: the sampler takes up waiting trials first
                    self.storage.set_trial_state_values(frozen._trial_id, TrialState.WAITING)
                elif trial.outcome:
                    self._complete(trial)

    def _check_same_meaning(self, study: Study) -> None:
        found = changes_of_meaning(self.header, study)
        # Code that has yet to give a result may still be mended.
        if any(trial.succeeded and trial.job.uses_files for trial in self.trials):
            found += [f"{name} was edited" for name in self._edited_files(study)]
        if found:
            if len(found) > _MOST_CHANGES:
                found[_MOST_CHANGES:] = [f"and {len(found) - _MOST_CHANGES} more"]
            name = study.path.name if study.path else f"the study {study.name!r}"
            raise UsageError(
                f"{name} no longer means what it did when {self.folder} was begun:\n  "
                + "\n  ".join(found)
                + f"\nUndo the change, or start afresh with another name or {out_option()}."
            )

    def _edited_files(self, study: Study) -> list[str]:
        """A file is unchanged if it has the same bytes, or is Python that says the same."""
        now, code = _digests(study), self.header.get("code", {})
        return [
            name
            for name, digest in self.header["files"].items()
            if now["files"].get(name) != digest
            and not (name in code and now["code"].get(name) == code[name])
        ]


def sweeps_key(regime: str, after: int) -> str:
    """Return the key in a record's `header` of the plans that `note_sweeps` stored."""
    return f"sweeps of {regime} after {after}"


def changes_of_meaning(header: dict[str, Any], study: Study) -> list[str]:
    """Describe each way in which a study differs from the one that a record's `header` holds."""
    meaning = json.loads(json.dumps(study.meaning()))
    return differences(_comparable(header["meaning"]), _comparable(meaning))


def _comparable(meaning: dict[str, Any]) -> dict[str, Any]:
    """So that a record still matches its file when a later version adds a knob."""
    grids = {
        name: {
            **grid,
            "recipes": {k: without_defaults(table) for k, table in grid["recipes"].items()},
        }
        for name, grid in meaning["grid"].items()
    }
    return {**meaning, "grid": grids}


def read_header(folder: Path) -> dict[str, Any]:
    """Read a study's metadata from the record in `folder`, without loading any trials."""
    require_record(folder)
    query = """
        SELECT key, value_json FROM study_user_attributes JOIN studies USING (study_id)
        WHERE study_name = ?
    """
    path = folder / DATABASE
    if not (rows := checked_query(path, query, _HEADER)):
        raise UsageError(
            f"{path} is damaged or not studyrun's. Restore it from a copy, or choose another "
            f"{out_option()}"
        )
    header = {key: json.loads(text) for key, text in rows}
    if header["format_version"] > FORMAT_VERSION:
        raise UsageError(f"{folder} was written by a newer studyrun. Upgrade to open it")
    header["meaning"].setdefault("objectives", ["error"])  # all that version 1 had
    return header


def _create(study: Study, path: Path) -> None:
    header = {
        "format_version": FORMAT_VERSION,
        "id": uuid.uuid4().hex,
        "meaning": study.meaning(),
        **_digests(study),
        "study": _presentation(study),
    }
    with replacing(path) as draft:
        storage = RDBStorage(sqlite_url(draft))
        header_id = storage.create_new_study([StudyDirection.MINIMIZE], _HEADER)
        for key, value in header.items():
            storage.set_study_user_attr(header_id, key, value)
        storage.engine.dispose()


def _presentation(study: Study) -> dict[str, Any]:
    """What a report says of the study, and may change between launches."""
    keys = "name", "title", "description", "report", "source", "most_replicates", "overrides"
    shown = {key: getattr(study, key) for key in keys}
    return {**shown, "trials": study.budget.trials, "path": study.path and str(study.path)}


def _digests(study: Study) -> dict[str, dict[str, str]]:
    """Of bytes too, since another Python may give the same code another digest."""
    files = study.files.items()
    objects = {name: Fingerprint(part).code_hash for name, part in study.code.objects.items()}
    return {
        "files": {name: file_digest(path) for name, path in files} | objects,
        "code": {name: code_digest(path) for name, path in files if path.suffix == ".py"},
    }
