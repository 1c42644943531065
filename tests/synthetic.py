"""Trials whose estimates are made up, to test the statistics where the right answer is known."""

from studyrun.estimators.measurement import Measurement
from studyrun.estimators.recipe import RECIPES, Recipe
from studyrun.tasks import Truth
from studyrun.tuning.trial import Job, Outcome, Trial

# Of a record.
HEADER = {
    "study": {
        "name": "=1+1",
        "title": "Mine",
        "description": "Made up",
        "report": "standard",
        "source": "",
    },
    "meaning": {"seed": 0},
    "files": {},
}


def measurement(cell, truth, estimates, epochs=None):
    epochs = [20.0] * len(estimates) if epochs is None else list(epochs)
    return Measurement(cell, Truth(truth, 0.5), cell["samples"], None, list(estimates), epochs, 1.0)


def trial(label, measurements, stage="search", after=0, group="mi", **knobs):
    recipe = (RECIPES.get(label) or Recipe(**knobs)).to_dict()
    cells = [own.cell for own in measurements]
    job = Job(group, stage, label, recipe, cells, len(measurements[0].estimates), 0, after)
    return Trial(0, 0, job, Outcome(measurements))
