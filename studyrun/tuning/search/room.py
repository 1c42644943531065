"""A study's worker processes, and which of them must end for others to fit on their node."""

import uuid
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from studyrun.runtime.placement import Node
from studyrun.tuning.search.demand import Device

_WHOLE_GPU = 10_000  # Ray counts resources in ten-thousandths


@dataclass(eq=False)
class Worker:
    """A process that runs trials one after another, and holds its resources between them.

    Attributes:
        share: Its share of one GPU, or 0.
        node: The id of its node. None while it waits for any node, such as an autoscaler's next.
        ready: Whether it has started.
        gpu: Which of its node's GPUs it was given, once it is ready.
        trial: The id of the trial that it runs.
        stacked: The ids of further trials, which train in one stack with that one.
        needed_at: When it last had a trial that no smaller worker would have been started for.
        retiring: Whether it ends after its trial.
    """

    share: float
    node: str | None
    ready: bool = False
    gpu: str | None = None
    trial: int | None = None
    stacked: list[int] = field(default_factory=list)
    needed_at: float = 0.0
    retiring: bool = False
    name: str = field(default_factory=lambda: uuid.uuid4().hex)

    @property
    def device(self) -> Device:
        """The kind of device that its trials run on."""
        return "gpu" if self.share else "cpu"

    @property
    def trials(self) -> list[int]:
        """The ids of all the trials that it runs."""
        return [] if self.trial is None else [self.trial, *self.stacked]

    @property
    def idle(self) -> bool:
        """Whether it is ready and has no trial."""
        return self.ready and self.trial is None


def in_the_way(workers: Sequence[Worker], node: Node) -> list[Worker] | None:
    """Return the ready workers that must end before those that are starting fit on a node.

    Small and idle workers go first. It is None if the starting ones do not fit even so.

    Args:
        workers: All those on the node, ready or starting.
        node: What it offers.
    """
    ready = sorted((w for w in workers if w.ready), key=lambda w: (w.share, not w.idle))
    by_gpu = defaultdict(list)
    for worker in ready:
        if worker.share:
            by_gpu[worker.gpu].append(worker)
    gpus = [*by_gpu.values(), *([] for _ in range(node.gpus - len(by_gpu)))]
    ending = []
    for new in sorted((w for w in workers if w.share and not w.ready), key=lambda w: -w.share):
        if fitting := [gpu for gpu in gpus if _load([*gpu, new]) <= _WHOLE_GPU]:
            sharers = max(fitting, key=_load)  # Ray fills one GPU before the next
        else:
            sharers = min(gpus, key=lambda gpu: _load(w for w in gpu if not w.idle))
        sharers.append(new)
        while _load(sharers) > _WHOLE_GPU:
            if not sharers[0].ready:
                return None
            ending.append(sharers.pop(0))
    others = [worker for worker in ready if worker not in ending]
    excess = max(0, len(workers) - len(ending) - node.slots)
    return ending + others[:excess] if excess <= len(others) else None


def _load(sharers: Iterable[Worker]) -> int:
    """A share of 0.4 counts as a half, since no third would fit."""
    return sum(_WHOLE_GPU // int(1 / worker.share) for worker in sharers)
