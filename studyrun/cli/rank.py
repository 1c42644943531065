"""`studyrun rank`."""

from pathlib import Path
from typing import Annotated

import typer

from studyrun.cli.table_options import (
    Bits,
    Categorical,
    IndependentRows,
    Sheet,
    TableFile,
    columns_option,
)
from studyrun.errors import UsageError
from studyrun.files import strict_json
from studyrun.reporting.console import say


def rank(
    file: TableFile,
    target: Annotated[
        str | None, typer.Option(metavar="COL", help="Without one, all pairs are ranked.")
    ] = None,
    columns: Annotated[
        list[str] | None,
        columns_option("--columns", "Those to rank, like '*,!id'. By default all."),
    ] = None,
    greedy: Annotated[
        bool,
        typer.Option("--greedy", help="Put first those that each add most to the ones before."),
    ] = False,
    categorical: Categorical = None,
    sheet: Sheet = None,
    independent_rows: IndependentRows = False,
    bits: Bits = False,
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Also write the whole table.")
    ] = None,
    heat_map: Annotated[
        Path | None,
        typer.Option(metavar="FILE.png", help="With no target, draw all pairs. Or .pdf, .svg."),
    ] = None,
    seed: int = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON alone.")] = False,
) -> None:
    """Rank a table's columns by their information about a target, or about each other.

    Example: studyrun rank patients.csv --target progression --greedy
    """
    from studyrun.cli.saving import check_writable
    from studyrun.estimation.ranking.rank import rank as rank_columns
    from studyrun.estimation.ranking.result import FIGURE_FORMATS
    from studyrun.estimation.reading.columns import read_for_ranking
    from studyrun.outputs import save
    from studyrun.reporting.exports import as_csv

    if greedy and target is None:
        raise UsageError("--greedy orders the columns for a target. Name one with --target")
    if heat_map and target is not None:
        raise UsageError("--heat-map draws all pairs of columns. Run it with no --target")
    if csv:
        check_writable(csv, "--csv", ".csv")
    if heat_map:
        known = heat_map.suffix.lower().removeprefix(".") in FIGURE_FORMATS
        check_writable(heat_map, "--heat-map", heat_map.suffix if known else ".png")
    x, y = read_for_ranking(file, columns or "*", target, categorical or (), sheet)
    found = rank_columns(x, y, seed, greedy=greedy, bits=bits, independent_rows=independent_rows)
    if as_json:
        rows = found.table.to_dict("records")
        print(strict_json({"unit": found.unit, "ranking": rows, "warnings": found.warnings}))
    else:
        print(found)
    if csv:
        save(csv, as_csv(found.table))
        say(f"Wrote {csv}")
    if heat_map:
        found.heat_map(heat_map)
        say(f"Wrote {heat_map}")
