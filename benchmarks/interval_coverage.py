"""How often the 95% interval on nMSE covers the true value, for several shapes of error."""

import numpy as np
from tables import heading, row

from studyrun.tuning.analysis.intervals import nmse_interval

rng = np.random.default_rng(0)
SIZES = ((1, 16), (2, 8), (2, 16), (2, 50), (11, 16))  # cells, and the replicates of each
SHAPES = {  # how to draw errors, and their mean square
    "Gaussian": (lambda size: rng.normal(size=size), 1),
    "Gaussian, mostly bias": (lambda size: rng.normal(2, size=size), 5),
    "Student's t, 5 degrees of freedom": (lambda size: rng.standard_t(5, size), 5 / 3),
    "Gaussian, with one in ten 5σ off": (
        lambda size: np.where(rng.random(size) < 0.1, 5, rng.normal(size=size)),
        0.9 + 2.5,
    ),
}

heading(__doc__, "Errors", *(f"{cells} × {count}" for cells, count in SIZES))
for name, (draw, truth) in SHAPES.items():
    found = ([nmse_interval(draw(size)) for _ in range(2000)] for size in SIZES)
    shares = (np.mean([own.low < truth < own.high for own in intervals]) for intervals in found)
    row(name, *(f"{share:.0%}" for share in shares))
