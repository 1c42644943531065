"""Tables in NumPy's files. Pickles are never loaded, since loading one can run code."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from studyrun.estimation.reading.limits import check_size


def read_npy(path: Path) -> pd.DataFrame:
    """Read a .npy file as a data frame, with one row for each entry of the array's first axis.

    A structured array's fields name the columns. Otherwise they are named 1, 2, and so on.
    """
    # Mapped, so that the limits are checked before anything is read.
    array = np.atleast_1d(np.lib.format.open_memmap(path, mode="r"))
    if array.dtype.names:
        return _side_by_side({field: array[field] for field in array.dtype.names})
    table = _side_by_side({"": array})
    return table.set_axis([str(place + 1) for place in range(table.shape[1])], axis=1)


def read_npz(path: Path) -> pd.DataFrame:
    """Read a .npz file as a data frame, with its arrays side by side.

    The columns of a 2-D array `x` are named x[0], x[1], and so on. An array with another number
    of rows than the largest is left out, and `attrs["left_out"]` says why.
    """
    with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
        assert archive.zip
        check_size(size=sum(entry.file_size for entry in archive.zip.infolist()))
        arrays = {name: np.atleast_1d(array) for name, array in archive.items()}
    return _side_by_side(arrays) if arrays else pd.DataFrame()


def _side_by_side(arrays: Mapping[str, NDArray[Any]]) -> pd.DataFrame:
    """Those with as many rows as the largest, each flattened to one row a sample."""
    largest = max(arrays, key=lambda name: arrays[name].size)
    rows = len(arrays[largest])
    check_size(rows, sum(math.prod(a.shape[1:]) for a in arrays.values() if len(a) == rows))
    columns, left_out = {}, {}
    for name, stored in arrays.items():
        array = np.asarray(stored, stored.dtype.newbyteorder("="))  # pandas needs the native order
        if len(array) != rows:
            left_out[name] = f"has {len(array):,} rows, and {largest!r} has {rows:,}"
        elif array.ndim == 1:
            columns[name] = array
        else:
            flat = array.reshape(rows, math.prod(array.shape[1:]))
            columns |= {f"{name}[{place}]": column for place, column in enumerate(flat.T)}
    table = pd.DataFrame(columns, pd.RangeIndex(1, rows + 1))
    table.attrs["left_out"] = left_out
    return table
