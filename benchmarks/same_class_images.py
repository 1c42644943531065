"""Pairs of Fashion-MNIST images of one class, as a task for `accuracy.py suite`.

python benchmarks/same_class_images.py FOLDER

It reads the files of Debian's package dataset-fashion-mnist (Xiao, Rasul and Vollgraf, 2017). The
truth is log 10 if an image always tells its class, and so in fact a little less.
"""

import gzip
import sys
from pathlib import Path

import numpy as np

IMAGES = Path("/usr/share/datasets/fashion-mnist")
PAIRS = 5000


def read(name, header_bytes):
    return np.frombuffer(gzip.decompress((IMAGES / name).read_bytes()), np.uint8, -1, header_bytes)


if __name__ == "__main__":
    images = read("train-images-idx3-ubyte.gz", 16).reshape(-1, 784)
    labels, rng = read("train-labels-idx1-ubyte.gz", 8), np.random.default_rng(0)
    of_classes = [rng.permutation(np.flatnonzero(labels == label)) for label in range(10)]
    pairs = np.concatenate([rows[: PAIRS // 5].reshape(-1, 2) for rows in of_classes])
    x, y = images[rng.permutation(pairs).T]
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    np.savez(Path(sys.argv[1], "same-class.npz"), x=x, y=y, truth=np.log(10))
