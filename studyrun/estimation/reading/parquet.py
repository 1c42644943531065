"""Tables in a Parquet file, or in a folder of them as Spark, Dask and DuckDB write it."""

from pathlib import Path

import pandas as pd
import pyarrow as pa  # type: ignore[import-untyped]
from pyarrow import dataset

from studyrun.errors import UsageError
from studyrun.estimation.reading.limits import check_size
from studyrun.estimation.reading.patterns import natural_order

PARQUET_SUFFIXES = (".parquet", ".pq", ".parq")


def read_parquet(path: Path) -> pd.DataFrame:
    """Read a Parquet file, or a folder of them, as one data frame with rows numbered from 1.

    A named index becomes a column, and so does the key of subfolders named like `site=a`.
    """
    path = path.absolute()  # or Arrow might take it for a URL
    files = _parts(path) if path.is_dir() else [path]
    check_size(size=sum(file.stat().st_size for file in files))
    layout = {"format": "parquet", "partitioning": "hive", "partition_base_dir": str(path)}
    parts = dataset.dataset(files, **layout)
    # Arrow would give every file the first one's columns and types.
    schemas = [parts.schema, *(part.physical_schema for part in parts.get_fragments())]
    schema = pa.unify_schemas(schemas, promote_options="permissive")
    parts = dataset.dataset(files, schema, **layout)
    check_size(parts.count_rows(), len(parts.schema))
    table: pd.DataFrame = parts.to_table().to_pandas()
    table = table.reset_index(drop=not any(table.index.names), allow_duplicates=True)
    return table.set_axis(table.index + 1).rename(columns=str)


def _parts(folder: Path) -> list[Path]:
    """With part-2 before part-10, and none of the writer's files, such as `_SUCCESS`."""
    files = [
        file
        for file in folder.rglob("*")
        if file.suffix.lower() in PARQUET_SUFFIXES
        and file.is_file()
        and not any(
            name.startswith(("_", ".")) and "=" not in name
            for name in file.relative_to(folder).parts
        )
    ]
    if not files:
        raise UsageError("is a folder with no .parquet file in it. Name the table's file")
    return sorted(files, key=lambda file: natural_order(str(file)))
