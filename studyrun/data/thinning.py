"""Leaving out the rows that are no fresh draws: copies, and near neighbours in a series."""

import numpy as np

from studyrun.data.question import Question
from studyrun.data.repeats import distinct_rows
from studyrun.data.row_dependence import row_dependence
from studyrun.errors import UsageError
from studyrun.estimators.layout import FEWEST_ROWS
from studyrun.findings.wording import listing


def thinned(question: Question) -> tuple[Question, list[str]]:
    """The rows that may be taken as independent draws, and what to tell the user of the others."""
    notes = []
    if (distinct := distinct_rows(list(question.sides.values()))) is not None:
        notes.append(
            f"{len(question) - len(distinct):,} of {len(question):,} rows are exact copies of "
            "others, too exact for chance, and each set was counted once. If they are separate "
            "draws, say --independent-rows."
        )
        question = question.take(distinct)
    stride, spacing = _stride(question)
    spaced = question.take(np.arange(0, len(question), stride)) if stride > 1 else question
    return spaced, notes + spacing


def _stride(question: Question) -> tuple[int, list[str]]:
    """How far apart the rows that are used must be, and what to tell the user of it."""
    found = row_dependence(question.x, question.y, question.given)
    if found.stride > 1:
        left = len(range(0, len(question), found.stride))
        cause = (
            f"depend on their neighbours, as in a time series ({_quoted(found.remembering)}). "
            f"Only rows {found.stride:,} apart are nearly unrelated, which leaves {left:,} of "
            f"{len(question):,}"
        )
        if left < FEWEST_ROWS:
            raise UsageError(
                f"the rows {cause}, and an estimate needs {FEWEST_ROWS}. Use a longer series, or "
                "its changes from row to row. If the rows were only sorted, say --independent-rows"
            )
        return found.stride, [f"The rows {cause}. The estimate, interval and null use those."]
    if found.drifting:
        return 1, [
            f"Both sides drift with the order of the rows ({_quoted(found.drifting)}). That is "
            "harmless if the rows were sorted. If they are a time series, the estimate includes "
            "the shared trend, and the interval and the null are too narrow."
        ]
    if found.remembering:
        return 1, [
            f"In {_quoted(found.remembering)}, rows depend on their neighbours, as in a time "
            "series. Too little of that is on both sides to matter, so all rows were used."
        ]
    return 1, []


def _quoted(names: tuple[str, ...]) -> str:
    return listing([repr(name) for name in names])
