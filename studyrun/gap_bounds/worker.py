"""A batch of fits, wherever it was placed. It writes nothing and returns plain data."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from studyrun.errors import UsageError
from studyrun.generalization.checkpoints import run_checkpoints
from studyrun.generalization.learner import Learner
from studyrun.generalization.supersamples import Design, SupersampleFit
from studyrun.runtime.sending import Packed


@dataclass
class FitBatch:
    """The outcome of a batch: its finished fits by number, any error message, and its time."""

    fits: dict[int, list[SupersampleFit]] = field(default_factory=dict)  # one a checkpoint
    failure: str | None = None
    seconds: float = 0.0


def run_batch(learner: Learner, design: Design, numbers: Sequence[int]) -> FitBatch:
    """Run the fits of these numbers, up to the first that fails."""
    batch, start = FitBatch(), time.perf_counter()
    try:
        for number in numbers:
            batch.fits[number] = run_checkpoints(learner, design, number)
    except UsageError as error:
        batch.failure = str(error)
    batch.seconds = time.perf_counter() - start
    return batch


def run_sent_batch(packed: Packed, design: Design, numbers: Sequence[int]) -> FitBatch:
    """`run_batch` as a Ray task, for a learner that was sent by value."""
    try:
        learner = packed.unpack()
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        return FitBatch(
            failure=f"a worker cannot load the learner: {cause}. Install it on every node"
        )
    return run_batch(learner, design, numbers)


class GpuWorker:
    """`run_sent_batch` as a Ray actor, which keeps its share of one GPU for life.

    CUDA stays on the first GPU that a process uses, whichever one Ray gives its next task.
    """

    def run(self, packed: Packed, design: Design, numbers: Sequence[int]) -> FitBatch:
        """Run a batch, as `run_sent_batch` does."""
        return run_sent_batch(packed, design, numbers)
