"""Finding the rows that are no fresh draws: copies, groups, and neighbours in a series."""

from dataclasses import replace

import numpy as np

from studyrun.errors import UsageError, argument
from studyrun.estimation.question import Question
from studyrun.estimation.rows.dependence import FEWEST_STRIDES, row_dependence
from studyrun.estimation.rows.grouping import blocks, in_groups, named_groups
from studyrun.estimation.rows.repeats import repeats
from studyrun.estimation.variables import Rows, Variable
from studyrun.estimators.auto.estimator import FEWEST_ROWS
from studyrun.estimators.recipe import Recipe
from studyrun.reporting.numbers import listing


def with_rows_checked(
    question: Question, groups: Variable | None, independent_rows: bool
) -> tuple[Question, list[str]]:
    """Check whether the rows are independent draws. Drop copies, and group dependent rows.

    Args:
        question: The variables to estimate from.
        groups: The user's labels of rows that belong together. They replace the checks, since
            they allow for any dependence within a group.
        independent_rows: Whether the user vouches for the rows, which also skips the checks.

    Returns:
        The question with any grouping, and notes for the user.
    """
    if groups is not None:
        if len(groups) != len(question):
            raise UsageError(
                f"x has {len(question):,} rows and {argument('groups')} has {len(groups):,}. "
                "Give each row its group"
            )
        grouping = named_groups(groups, question.x, question.y, question.given)
        return replace(question, grouping=grouping), []
    if independent_rows:
        return question, []
    question, of_copies = _without_copies(question)
    question, of_series = _in_blocks(question)
    return question, of_copies + of_series


def unrelated_rows(question: Question) -> tuple[Rows, list[str]]:
    """Return the numbers of rows that are fresh draws, in order, and notes on any left out."""
    rows = np.arange(len(question))
    question, notes = _without_copies(replace(question, origins=rows))
    assert question.origins is not None
    found = row_dependence(question.x, question.y, None)
    if found.interleaved or found.stride > 1:
        grouping = _in_blocks(question, takes_groups=False)[0].grouping
        assert grouping
        question = question.take(np.flatnonzero(grouping.spaced))
        notes.append(
            f"The rows depend on each other, as in a time series or a panel. Only "
            f"{len(question):,} nearly unrelated ones were used. If they were only sorted, pass "
            f"{argument('independent_rows', True)}."
        )
    assert question.origins is not None
    return np.sort(question.origins), notes


def for_recipe(question: Question, recipe: Recipe) -> tuple[Question, list[str]]:
    """Keep only unrelated rows, if the rows are grouped and the recipe cannot allow for groups.

    Returns:
        The question to give that recipe, and a note for the user if rows were dropped.
    """
    if question.grouping is None or recipe.estimator.allows_groups:
        return question, []
    spaced = np.flatnonzero(question.grouping.spaced)
    if len(spaced) < FEWEST_ROWS:
        raise UsageError(
            f"{recipe.method} needs {FEWEST_ROWS} rows that do not depend on each other, and "
            f"there are {len(spaced)}. The recipe auto can use all {len(question):,}"
        )
    note = f"{recipe.method} needs unrelated rows, so it used only {len(spaced):,}."
    return replace(question.take(spaced), grouping=None), [note]


def _without_copies(question: Question) -> tuple[Question, list[str]]:
    found = repeats(list(question.sides.values()))
    if found is None:
        return question, []
    if not found.are_copies:
        return question, [
            f"The {len(question):,} rows hold only {len(found.distinct):,} different ones, as in a "
            "lookup table. Each row was taken as a separate draw. If they are copies, remove them."
        ]
    return question.take(found.distinct), [
        f"{len(question) - len(found.distinct):,} of {len(question):,} rows are exact copies of "
        "others, too exact for chance, and each set was counted once. If they are separate "
        f"draws, pass {argument('independent_rows', True)}."
    ]


def _in_blocks(question: Question, takes_groups: bool = True) -> tuple[Question, list[str]]:
    rows, found = len(question), row_dependence(question.x, question.y, question.given)
    names = listing([repr(name) for name in dict.fromkeys(found.remembering)])
    if found.interleaved:
        grouping = in_groups(np.arange(rows) % found.interleaved, question.given)
        return replace(question, grouping=grouping), [
            f"Rows {found.interleaved:,} apart depend on each other, as in a panel sorted by date. "
            f"They were taken as {found.interleaved:,} groups. To name others, pass "
            f"{argument('groups')}."
        ]
    if found.stride > 1:
        cause = (
            f"depend on their neighbours, as in a time series ({names}). "
            f"Only rows {found.stride:,} apart are nearly unrelated"
        )
        if found.is_too_short(rows):
            if_grouped = f" {_if_grouped()}" if takes_groups else ""
            raise UsageError(
                f"the rows {cause}, and an estimate needs {FEWEST_STRIDES} times that many rows. "
                f"Use a longer series, or its changes from row to row.{if_grouped} "
                f"If they were only sorted, pass {argument('independent_rows', True)}"
            )
        grouping = blocks(rows, found.stride, found.run)
        return replace(question, grouping=grouping), [
            f"The rows {cause}. All were used, and the interval and the null rest on "
            f"{grouping.count} blocks of them. {_if_grouped()}"
        ]
    if found.drifting:
        return question, [
            f"Both sides drift with the order of the rows "
            f"({listing([repr(name) for name in found.drifting])}). That is harmless if the rows "
            "were sorted, or if one side is the time. If both are time series, the estimate "
            f"includes their shared trend, and the interval and the null are too narrow. "
            + _if_grouped()
        ]
    if found.remembering:
        return question, [
            f"In {names}, rows depend on their neighbours, as in a time series. Too little of "
            "that is on both sides to matter, so the rows were taken as independent."
        ]
    return question, []


def _if_grouped() -> str:
    return f"If the rows come in groups, such as one patient's visits, pass {argument('groups')}."
