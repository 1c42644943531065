"""A whole study on this machine's GPU and cores, against those cores alone.

python benchmarks/gpu_study.py [--samples 200 1000 10000] [--seed 1] [--keep FOLDER]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from spaces import write_studies
from tables import heading, row

from studyrun.tuning.record import Record

RESOURCES = {"gpu": "", "cores": "[resources]\ngpus = 0\n"}


def timed(text, path):
    """The study's wall time, and how many of its trials ran on a GPU."""
    path.write_text(text)
    start = time.perf_counter()
    command = [sys.executable, "-m", "studyrun", "run", path, "--out", path.parent]
    done = subprocess.run(command, capture_output=True, text=True)
    seconds = time.perf_counter() - start
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    devices = [trial.outcome.place["device"] for trial in Record(path.with_suffix("")).trials]
    return seconds, f"{devices.count('cuda')} of {len(devices)}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, nargs="+", default=[200, 1000, 10_000])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="a new folder that gets the studies' results")
    arguments, _ = parser.parse_known_args()
    heading("A whole study", "M", "cores alone", "with the GPU", "sooner", "trials on the GPU")
    with tempfile.TemporaryDirectory() as scratch:
        (folder := arguments.keep or Path(scratch)).mkdir(exist_ok=True)
        study = write_studies(folder, arguments.seed)["same"].read_text()
        for samples in arguments.samples:
            sized = study.replace("samples = 1000", f"samples = {samples}")
            (with_gpu, on_gpu), (alone, _) = (
                timed(sized + resources, folder / f"{name}-{samples}.toml")
                for name, resources in RESOURCES.items()
            )
            sooner = f"{alone / with_gpu:.1f}×"
            row(f"{samples:,}", f"{alone:.0f} s", f"{with_gpu:.0f} s", sooner, on_gpu)
