"""Files from a cluster's head, carried in a job's log: the Jobs API returns nothing else."""

import base64
import re
import sys
import zlib
from collections.abc import Iterable
from pathlib import Path

from studyrun.outputs import require_replaceable, save
from studyrun.runtime.jobs import lasting


def pack(folder: Path, names: Iterable[str]) -> None:
    """Print each named file in `folder` as one base64 line, for `unpack` to read from the log."""
    for name in names:
        if (folder / name).is_file():
            content = base64.b64encode(zlib.compress((folder / name).read_bytes())).decode()
            print(f"result_archive {name} {content}")


def unpack(log: str, folder: Path, names: Iterable[str]) -> list[Path]:
    """Save the named files that a job's `log` holds into `folder`. Returns those that arrived."""
    packed = dict(re.findall(r"^result_archive (\S+) (\S+)$", log, re.MULTILINE))
    arrived = [folder / name for name in names if name in packed]
    require_replaceable(arrived, "--out")
    for path in arrived:
        folder.mkdir(parents=True, exist_ok=True)
        save(path, zlib.decompress(base64.b64decode(packed[path.name])))
    return arrived


if __name__ == "__main__":
    pack(lasting(Path(sys.argv[1])), sys.argv[2:])
