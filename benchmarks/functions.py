"""The public functions on arrays, at a usual size and at ten times it, in seconds.

python benchmarks/functions.py [WORD]

With a word, only the rows that have it are timed. The libraries have been imported beforehand.
"""

import sys
import time

import numpy as np
import torch
from tables import heading, row

import studyrun


def draws(*shape):
    return np.random.default_rng(7).normal(size=shape)


def product(rows, **options):
    x, z, noise = draws(3, rows)
    return studyrun.estimate(np.c_[x, z], x * z + noise, **options)


def conditional(rows):
    x, z, noise = draws(3, rows)
    return studyrun.estimate(x + z, np.tanh(x) + z + noise, given=z)


def series(rows):
    steps, noise = draws(2, rows + 19)
    slow = np.convolve(steps, np.ones(20) / 20**0.5, "valid")
    return studyrun.estimate(slow, slow + noise[:rows])


def past_the_ceiling(rows):
    x, noise = draws(2, rows, 10)
    return studyrun.estimate(np.sinh(x), x + 0.2 * noise)


def table(rows, columns):
    x = draws(rows, columns + 1)
    return x[:, 1:], x[:, 0] + np.sin(2 * x[:, 1]) + x[:, 2] ** 2 + x[:, 3]


def weights(fits):
    pairs, rng = draws(fits, 15, 2), np.random.default_rng(8)
    mask = rng.integers(2, size=(fits, 15))
    medians = np.median(np.where(mask, pairs[..., 1], pairs[..., 0]), 1)
    noisy = medians + rng.normal(0, 0.15, fits)
    return studyrun.weight_information(noisy, mask, pairs, exchangeable=True)


def training_loop(batch):
    information = studyrun.nn.MutualInformation(4, 4)
    optimiser = torch.optim.Adam(information.parameters())
    for x, noise in torch.tensor(draws(100, 2, batch, 4), dtype=torch.float32):
        optimiser.zero_grad()
        information.loss(x, x + noise).backward()
        optimiser.step()


# What grows, its usual size, and the call.
SCALED = [
    ("`estimate`", "rows", 3000, product),
    ("the same, with `given`", "rows", 3000, conditional),
    ("the same, on a time series", "rows", 3000, series),
    ("the same, past the ceiling", "rows", 3000, past_the_ceiling),
    ("`mutual_info`, 50 columns", "rows", 3000, lambda n: studyrun.mutual_info(*table(n, 50))),
    ("`rank`, 50 columns", "rows", 3000, lambda n: studyrun.rank(*table(n, 50))),
    ("the same, `greedy`", "rows", 3000, lambda n: studyrun.rank(*table(n, 50), greedy=True)),
    ("`rank`, the pairs of 20 columns", "rows", 3000, lambda n: studyrun.rank(table(n, 20)[0])),
    ("`weight_information`", "fits", 2000, weights),
    ("`nn.MutualInformation`, 100 steps", "batch", 128, training_loop),
]


def seconds(call, size):
    start = time.perf_counter()
    call(size)
    return f"{time.perf_counter() - start:.1f}"


if __name__ == "__main__":
    product(100), studyrun.rank(*table(100, 5)), training_loop(8)
    heading("Seconds from Python", "call", "size", "at that size", "at ten times it")
    for name, what, size, call in SCALED:
        if all(word in name for word in sys.argv[1:]):
            row(name, f"{what} = {size:,}", seconds(call, size), seconds(call, 10 * size))
