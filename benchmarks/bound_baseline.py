"""The quoted bound for `mlp` at 150 fits, beside the plug-in f-CMI of Harutyunyan et al."""

import argparse

from tables import heading, row

from studyrun.gap_bounds.assessment import assess
from studyrun.generalization.shipped import DigitsMlp
from studyrun.generalization.supersamples import Design, run_fits

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--n", type=int, nargs="+", default=[75, 250, 800])
learner = DigitsMlp().learner()

columns = "Measured gap", "Quoted", "× gap", "Authors' plug-in", "× gap"
heading(__doc__, "N", "Supersamples × masks", *columns)
for n in parser.parse_args().n:
    for masks in 1, 30:
        result = assess(learner, run_fits(learner, Design(n, masks), 150), indices=0)
        gap, cells = result.gap.value, [n, f"{result.supersamples} × {masks}"]
        cells += [f"{gap:.4f}", f"{result.quoted:.4f}", f"{result.quoted / gap:.2f}"]
        theirs = result.get("f-CMI, authors' plug-in")
        cells += [f"{theirs.value:.4f}", f"{theirs.value / gap:.2f}"] if theirs else ["–", "–"]
        row(*cells)
