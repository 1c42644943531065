"""The study that the whole-study benchmarks run: MI and ISMI at M = 1,000, in either space."""

import tomllib

from studyrun.settings import as_toml
from studyrun.tuning.plan.study_file import shipped_studies

TRIALS, REPLICATES = 20, 16
STUDY = """
seed = {seed}

[budget]
trials = {trials}
replicates = {replicates}
confirmation_replicates = {replicates}
finalists = 1
follow_ups = false

[[regime]]
name = "mi"
task = "gaussian-mean"
quantity = "mi"
n = 10
samples = 1000
search = {{ noise = [0.15, 0.3] }}
confirm = {{ noise = [0.1, 0.4] }}

[[regime]]
name = "ismi"
task = "gaussian-mean"
quantity = "ismi"
n = 5
samples = 1000
search = {{ noise = [0.2, 0.5] }}
confirm = {{ noise = [0.1, 0.7] }}

[space]
{space}
"""
SAME = """
variant = ["mine", "smile", "remine", "smile-remine"]
clip = { low = 1, high = 10, log = true }
penalty = { low = 0.03, high = 3, log = true }
batch_fraction = { low = 0.03, high = 0.3, log = true }
"""


def wide():
    space = tomllib.loads(shipped_studies()["wide"].read_text())["space"]
    ranges = {knob: own for knob, own in space.items() if isinstance(own, dict)}
    choices = as_toml({knob: own for knob, own in space.items() if knob not in ranges})
    return choices + "".join(f"[space.{knob}]\n{as_toml(own)}" for knob, own in ranges.items())


def write_studies(folder, seed, trials=TRIALS, replicates=REPLICATES):
    """Their files, by the name of the space."""
    paths = {name: folder / f"{name}.toml" for name in ("same", "wide")}
    for path, space in zip(paths.values(), (SAME, wide()), strict=True):
        path.write_text(STUDY.format(seed=seed, trials=trials, replicates=replicates, space=space))
    return paths
