"""Files from a cluster's head, carried in a job's log: the Jobs API returns nothing else."""

import base64
import re
import sys
import zlib
from collections.abc import Iterable
from pathlib import Path

from studyrun.cluster.jobs import lasting
from studyrun.outputs import require_replaceable, save


def pack(folder: Path, names: Iterable[str]) -> None:
    for name in names:
        if (folder / name).is_file():
            content = base64.b64encode(zlib.compress((folder / name).read_bytes())).decode()
            print(f"parcel {name} {content}")


def unpack(log: str, folder: Path, names: Iterable[str]) -> list[Path]:
    parcels = dict(re.findall(r"^parcel (\S+) (\S+)$", log, re.MULTILINE))
    arrived = [folder / name for name in names if name in parcels]
    require_replaceable(arrived, "--out")
    for path in arrived:
        folder.mkdir(parents=True, exist_ok=True)
        save(path, zlib.decompress(base64.b64decode(parcels[path.name])))
    return arrived


if __name__ == "__main__":
    pack(lasting(Path(sys.argv[1])), sys.argv[2:])
