"""What a report's words mean, to say where each first appears."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from studyrun.estimators.measurement import DIVERGED_NATS
from studyrun.tuning.analysis.four_knobs import FOUR_KNOBS
from studyrun.tuning.wording import HONEST_PAPERS_SETTINGS, PAPERS_SETTINGS

ERROR = (
    "Error is the root-mean-square error as a share of the truth, so always answering 0 scores "
    "100%. Over several tasks, the typical error is their geometric mean. Parentheses hold 95% "
    "intervals."
)
RECIPE = (
    "A recipe is an estimator with a value for each of its settings. The critic is the estimator's "
    "network."
)
PAPER = (
    "“The paper” is Viana et al., Neural Estimation of Information-Theoretic Generalization "
    "Bounds. Its settings are plain MINE on a network of 3 × 100 units, with a batch fraction "
    "of 0.1 and M₀ = 5."
)
_QUANTITIES = {
    "mi": "MI is the information that a learner's output has about its N training points.",
    "ismi": "ISMI (individual-sample MI) is the information that a learner's output has about one "
    "of its N training points.",
    "cmi": "CMI (conditional MI) starts from a supersample of N pairs of points. A random mask "
    "picks one of each pair to train on, and CMI is the information that the learner's output has "
    "about that mask.",
}
KNOBS = {
    FOUR_KNOBS["clip"]: "SMILE limits the critic's scores to ±τ",
    FOUR_KNOBS["penalty"]: "ReMINE's weight against drift in those scores",
    FOUR_KNOBS["batch_fraction"]: "the batch size over M",
    FOUR_KNOBS["contexts"]: "CMI's M samples are M₀ supersamples with L masks each. "
    "In a recipe file, M₀ is the setting “contexts”",
}
# The knobs that mean most to a reader after those four, with what each value stands for.
VALUES: dict[str, dict[Any, str]] = {
    "variant": {
        "smile": "MINE with the critic's scores clipped",
        "remine": "MINE with a penalty that stops the critic's scores from drifting",
        "smile-remine": "MINE with both SMILE's clip and ReMINE's penalty",
        "mine-ema": "MINE with a moving average in its gradient",
        "demi": "trains the critic as a classifier of true pairs against shuffled ones",
    },
    "critic": {
        "joint": "one network that reads both sides together",
        "sets": "a network that reads the training points as a set, so their order does not matter",
    },
    "readout": {
        "own": "the variant's own formula turns the critic's scores into an estimate",
        "midpoint": "the variant only trains the critic. The estimate is then read from it midway "
        "between InfoNCE and leave-one-out InfoNCE",
    },
    "debias": {
        True: "averages two estimates: one from the rows that trained the critic, and one from "
        "held-out rows",
        False: "estimates from held-out rows alone",
    },
}
OF_THE_EVIDENCE = {
    PAPERS_SETTINGS: "The recipe named paper. It reports its best value on the rows that it "
    "stops on, which pushes the estimate up.",
    HONEST_PAPERS_SETTINGS: "The recipe named paper-honest: the same knobs, but reporting "
    "on rows that neither trained nor stopped it, as searched recipes do.",
    "KSG": "The nearest-neighbour estimator of Kraskov et al.",
    "the Gaussian formula": "The recipe named cca: the information if the data were Gaussian.",
    "cell": "A task with its settings, and an M. Over several, errors are geometric means.",
    "replicate": "One independent draw of a cell's data, and the estimate from it.",
    "proposal": "One recipe that the search tried. The best few are its finalists.",
    "nMSE": "The mean squared error (MSE) over the squared truth, and so the error squared. "
    "Bias² and variance are on the same scale, and add up to it.",
    "floor": "The least error that a general-purpose estimator can reach with M samples, by a "
    "large-sample formula.",
    "underfit": "An estimate under half the truth.",
    "diverged": f"An estimate that is not finite, or is over {DIVERGED_NATS:g} nats from the truth "
    "(or over the truth itself, if that is larger). It is kept, and counts as that far off.",
}


def of_cells(cells: Iterable[Mapping[str, Any]]) -> Iterator[str]:
    """Yield a sentence for each quantity and symbol that a description of these cells has."""
    tables = list(cells)
    quantities = dict.fromkeys(cell.get("quantity") for cell in tables)
    yield from (_QUANTITIES[quantity] for quantity in quantities if quantity in _QUANTITIES)
    each = ", each from one run of the learner" if quantities.keys() & _QUANTITIES else ""
    yield f"M is the number of samples (rows of data) for one estimate{each}."
    if any("quantity" in cell and "noise" in cell for cell in tables):
        yield "σ_ε is the noise that the learner adds to its output."
