"""The table of a ranking, as docs/ranking.md lists its columns."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from studyrun.estimation.ranking.pairs import Pair
from studyrun.estimation.ranking.significance import q_values
from studyrun.estimation.result import Unit

AMOUNTS = ["information", "low", "high"]
ADDED = ["added", "added_low", "added_high"]


def ranked_table(
    names: Mapping[str, Sequence[str]],
    pairs: Sequence[Pair],
    added: Mapping[int, tuple[float, float, float]],
    rows: int,
    unit: Unit,
) -> pd.DataFrame:
    """Build a table with a row for each pair, the most informative first.

    Args:
        names: Each pair's "column", and its "other" unless that is the target.
        pairs: What was measured on each.
        added: By the place of each pair that a greedy order took: what it adds in nats, with its
            interval. These come first, in this order.
        rows: Of the data.
        unit: That of the table's amounts.
    """
    table = pd.DataFrame(dict(names)).join(pd.DataFrame(pairs))
    table["q_value"] = q_values(table["p_value"].to_numpy())
    table["correlation"] = np.sqrt(-np.expm1(-2 * table["information"]))
    table["empty"] = rows - table["rows"]
    table = table.sort_values(["information", "p_value"], ascending=[False, True])
    if added:
        table = table.join(pd.DataFrame.from_dict(dict(added), "index", columns=ADDED))
        table = table.loc[[*added, *(place for place in table.index if place not in added)]]
        table[ADDED] /= unit.nats
    table[AMOUNTS] /= unit.nats
    return table.reset_index(drop=True)
