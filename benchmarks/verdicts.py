"""How often the verdicts of `studyrun estimate` are right, on distributions with known truths.

python benchmarks/verdicts.py [tasks] [null] [given] [series] [groups] [sizes]
"""

import json
import math
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import tables
from pyarrow import csv
from scipy.signal import lfilter

from studyrun import estimate
from studyrun.errors import UsageError
from studyrun.estimation.independence import p_value
from studyrun.estimation.inputs import as_variable
from studyrun.estimation.result import Verdict
from studyrun.estimation.verdicts import LEVEL
from studyrun.seeds import generator
from studyrun.tasks import CorrelatedGaussian
from studyrun.tasks.catalogue import CASES

CLOSE = 0.1  # of the truth
QUICK = "auto-quick"  # where the networks would only add time
TRIES = 40


def table(title, header, lines):
    tables.heading(title, *header)
    for line in lines:
        tables.row(*line)


def share(outcomes):
    outcomes = list(outcomes)
    return f"{sum(outcomes):,} of {len(outcomes):,}"


def covers(found, truth):
    return found.low <= truth <= found.high


def gaussian(correlation):
    return -0.5 * math.log(1 - correlation**2)


def tasks():
    """Every case of the catalogue, and Gaussians that run up to the ceiling and past it."""
    cases = CASES | {f"{nats} nats": CorrelatedGaussian(2, nats) for nats in (3, 5, 8, 12)}
    by_verdict = defaultdict(list)
    for name, task in cases.items():
        truth = task.truth().value
        for rows, replicates in ((200, 4), (2000, 2)):
            for seed in range(replicates):
                found = estimate(*task.sample(rows, generator("verdicts", name, rows, seed)), seed)
                by_verdict[found.verdict].append((found, truth))
                print(name, rows, f"{truth:.3f}", found.amount, found.verdict, file=sys.stderr)
    table(
        "Dependent sides",
        ["Verdict", "Estimates", "Interval holds the truth", "Within 10%", "Over 10% short"],
        (
            [
                verdict,
                len(pairs := by_verdict[verdict]),
                sum(covers(found, truth) for found, truth in pairs),
                sum(abs(found.value / truth - 1) <= CLOSE for found, truth in pairs),
                sum(found.value / truth < 1 - CLOSE for found, truth in pairs),
            ]
            for verdict in Verdict
        ),
    )


def alarms(name, draw, rows, tries):
    """Of the permutation test alone."""
    rng, found = generator("alarms", name, rows), []
    for _ in range(tries):
        x, y, *given = (as_variable(side, "side") for side in draw(rng, rows))
        found.append(p_value(x, y, given[0] if given else None, rng) <= LEVEL)
    return f"{np.mean(found):.1%}"


def null():
    draws = {
        "Gaussian, 1 and 1 columns": lambda rng, n: rng.normal(size=(2, n)),
        "Cauchy, 5 and 5 columns": lambda rng, n: rng.standard_cauchy((2, n, 5)),
        "4 labels, and a skewed column": lambda rng, n: (
            rng.integers(0, 4, n),
            rng.exponential(size=n),
        ),
    }

    def row(name, draw):
        found = [
            estimate(*draw(generator("null", name, s), 300), s, recipe=QUICK) for s in range(TRIES)
        ]
        whole = share(each.verdict != Verdict.INDEPENDENT for each in found)
        largest = max(abs(each.value) for each in found)
        return [name, alarms(name, draw, 300, 500), whole, f"{largest:.3f}"]

    header = ["Independent sides", "The test's alarms", "The verdict's", "Largest estimate"]
    table("Independent sides", header, (row(*item) for item in draws.items()))


def confounded(columns, effect=lambda z: z, spread=lambda z: 1.0, labels=False):
    """Given Z, a Gaussian pair that Z shifts and scales. So the truth is that pair's."""

    def draw(rng, rows, correlation=0.0):
        z = rng.integers(0, 4, (rows, 1)) if labels else rng.normal(size=(rows, columns))
        cause, (first, other) = z.sum(1) / math.sqrt(columns), rng.normal(size=(2, rows))
        pair = first, correlation * first + math.sqrt(1 - correlation**2) * other
        return (*(effect(cause) + spread(cause) * noise for noise in pair), z)

    return draw


def counts(rng, rows, correlation=0.0):
    """Poisson counts given a count. With a correlation, a Gaussian pair around that count."""
    z, (first, other) = rng.poisson(5, rows), rng.normal(size=(2, rows))
    if not correlation:
        return *rng.poisson(1 + z, (2, rows)), z
    return z + first, z + correlation * first + math.sqrt(1 - correlation**2) * other, z


def given():
    def curve(z):
        return 2 * np.tanh(2 * z) + z**2

    draws = {
        "4 labels": confounded(1, labels=True),
        "1 column, curved": confounded(1, curve),
        "1 column, setting the spread": confounded(1, spread=np.exp),
        "3 columns, curved": confounded(3, curve),
        "10 columns, linear": confounded(10),
        "A count, behind counts": counts,
    }

    def row(name, draw):
        cells = [name, alarms(name, draw, 200, 200), alarms(name, draw, 2000, 100)]
        held = []
        for correlation in (0.0, 0.6):
            draws = (draw(generator("given", name, s), 2000, correlation) for s in range(2))
            found = [estimate(x, y, given=z, recipe=QUICK) for x, y, z in draws]
            values = [each.value for each in found]
            cells.append(f"{min(values):z.3f} to {max(values):z.3f}")
            held += [covers(each, gaussian(correlation)) for each in found]
        return [*cells, share(held)]

    header = ["Z", "False alarms, 200 rows", "2,000 rows", "Truth 0", f"Truth {gaussian(0.6):.3f}"]
    table("Given Z", [*header, "Interval holds it"], (row(*item) for item in draws.items()))


def dependent_rows(name, draw, **told):
    """The cells of a table's row. `draw` gives two independent sides with dependent rows."""
    outcomes = []
    for correlation, more in ((0.0, {"independent_rows": True}), (0.0, told), (0.8, told)):
        outcomes.append(found := [])
        for seed in range(TRIES):
            x, other = draw(generator(name, seed))
            y = correlation * x + math.sqrt(1 - correlation**2) * other
            # Unchecked, the test alone raises the alarms, so the quickest recipe will do.
            recipe = QUICK if more is told else "cca"
            with suppress(UsageError):
                found.append(estimate(x, y, seed, recipe=recipe, **more))
    unchecked, independent, linked = outcomes
    return [
        share(found.verdict != Verdict.INDEPENDENT for found in unchecked),
        TRIES - len(independent),
        share(found.verdict != Verdict.INDEPENDENT for found in independent),
        f"{np.mean([found.value for found in linked]):.2f}" if linked else "–",
        share(covers(found, gaussian(0.8)) for found in linked),
    ]


OF_DEPENDENT_ROWS = [
    *("False alarms, unchecked", "Refused", "False alarms"),
    *("Mean estimate of 0.51", "Interval holds it"),
]


def series():
    def row(memory, rows):
        def draw(rng):
            return lfilter([1], [1, -memory], rng.normal(size=(2, rows + 1000)))[:, 1000:]

        return [memory, f"{rows:,}", *dependent_rows(f"series {memory} {rows}", draw)]

    cases = ((0.5, 2000), (0.9, 200), (0.9, 2000), (0.99, 2000), (0.99, 10_000))
    header = ["Lag-1 correlation", "Rows", *OF_DEPENDENT_ROWS]
    table("Time series", header, (row(*case) for case in cases))


def groups():
    """Four fifths of the variance lie between the groups."""

    def row(count, size):
        labels = np.repeat(np.arange(count), size)

        def draw(rng):
            return 2 * rng.normal(size=(2, count))[:, labels] + rng.normal(size=(2, count * size))

        return [count, size, *dependent_rows(f"groups {count}", draw, groups=labels)]

    cases = ((10, 40), (40, 15), (200, 4))
    table("Groups", ["Groups", "Rows in each", *OF_DEPENDENT_ROWS], (row(*case) for case in cases))


def sizes():
    """The whole command on a CSV file, each column of y having the same tie to one of x."""

    def row(rows, columns, nats):
        x, y = CorrelatedGaussian(columns, nats).sample(rows, generator("sizes"))
        names = [f"{side}{place}" for side in "xy" for place in range(columns)]
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "table.csv")
            csv.write_csv(pa.table([*x.T.round(6), *y.T.round(6)], names), path)
            arguments = ["estimate", path, "--x", "x*", "--y", "y*", "--json"]
            run = subprocess.Popen(
                [sys.executable, "-m", "studyrun", *arguments], stdout=subprocess.PIPE
            )
            found = json.loads(run.stdout.read())
            used = os.wait4(run.pid, 0)[2]
        return [
            f"{rows:,} × {2 * columns:,}",
            nats,
            f"{found['value']:z.3f}",
            found["verdict"],
            f"{used.ru_utime + used.ru_stime:.0f}",
            f"{used.ru_maxrss * 1024 / 1e9:.1f}",
        ]

    header = ["Rows × columns", "Truth", "Estimate", "Verdict", "CPU seconds", "Peak GB"]
    table(
        "Sizes",
        header,
        (row(*case) for case in ((5000, 1, 0.5), (5000, 512, 2), (1_000_000, 10, 2))),
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (tasks, null, given, series, groups, sizes)}
    for name in sys.argv[1:] or parts:
        parts[name]()
