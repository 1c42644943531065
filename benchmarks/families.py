"""Write a set of hard tasks as NAME.npz files of x, y and truth, for `accuracy.py suite`.

python benchmarks/families.py first|second FOLDER [SEED]
"""

import argparse
from pathlib import Path

import first_families
import numpy as np
import second_families

SETS = {"first": first_families, "second": second_families}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", choices=SETS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("seed", type=int, nargs="?", default=0)
    options = parser.parse_args()
    chosen = SETS[options.set]
    options.folder.mkdir(parents=True, exist_ok=True)
    for name, rng in zip(chosen.FAMILIES, chosen.generators(options.seed), strict=True):
        x, y, truth = chosen.FAMILIES[name](rng)
        np.savez(options.folder / f"{name}.npz", x=x, y=y, truth=truth)
