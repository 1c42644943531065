"""What each trial asks Ray for, and how many such trials the cluster can run at once."""

import math
import time
from dataclasses import dataclass, field

import ray

from studyrun.errors import UsageError, argument

_REFRESH_SECONDS = 1.0


@dataclass
class Placement:
    """The resources of one piece of work: a trial, or a batch of fits.

    Attributes:
        cpus: The cores that it needs.
        gpus: Its share of one GPU, or 0.
        wait: Whether a request that no node can meet is left for an autoscaler.
    """

    cpus: int
    gpus: float
    wait: bool
    _met_at: float = field(default=-math.inf, init=False)
    _slots: int = field(default=0, init=False)
    _counted_at: float = field(default=-math.inf, init=False)

    @classmethod
    def choose(
        cls, cpus: int, gpus: float | str, most_a_gpu: int, trials: int, wait: bool
    ) -> Placement:
        """Choose the resources for each trial, or raise `UsageError` if no node has them.

        If `gpus` is "auto", `gpu_share` picks the share from `most_a_gpu` and `trials`. With
        `wait`, a request that no node can meet is left for an autoscaler.
        """
        share = gpu_share(_nodes(), cpus, most_a_gpu, trials) if isinstance(gpus, str) else gpus
        placement = cls(cpus, share, wait)
        placement.slots_or_refuse(grace_seconds=0)
        return placement

    def slots_or_refuse(self, grace_seconds: float) -> int:
        """Return `slots()`, or raise `UsageError` if it has been 0 for `grace_seconds`.

        Ray itself would wait for ever for a node that can meet the request.
        """
        if slots := self.slots():
            self._met_at = time.monotonic()
        elif not self.wait and time.monotonic() - self._met_at > grace_seconds:
            offers = "; ".join(sorted({f"{c:g} CPUs and {g:g} GPUs" for c, g in _nodes()}))
            raise UsageError(
                f"each trial needs {self.cpus} CPUs and {self.gpus:g} GPUs, and no node has that "
                f"(they have {offers}). Change [resources], or pass {argument('wait', True)} "
                "for an autoscaler"
            )
        return slots

    def slots(self) -> int:
        """How many such pieces of work the live nodes can run at once."""
        if time.monotonic() - self._counted_at > _REFRESH_SECONDS:
            self._counted_at = time.monotonic()
            self._slots = sum(
                int(min(cpus // self.cpus, gpus * int(1 / self.gpus) if self.gpus else math.inf))
                for cpus, gpus in _nodes()
            )
        return self._slots


def gpu_share(nodes: list[tuple[float, float]], cpus: int, most_a_gpu: int, trials: int) -> float:
    """The share of a GPU that each trial asks for, or 0 if no usable node has one.

    Ray fills one GPU before the next, so trials share only as far as all GPUs stay in use.

    Args:
        nodes: The CPUs and GPUs of each node.
        cpus: The cores that a trial needs.
        most_a_gpu: The most trials that may share a GPU.
        trials: How many there are to run.
    """
    with_gpus = [(node_cpus, gpus) for node_cpus, gpus in nodes if gpus and node_cpus >= cpus]
    if not with_gpus:
        return 0.0
    by_cpus = min(node_cpus // (cpus * gpus) for node_cpus, gpus in with_gpus)
    by_trials = trials // sum(gpus for _, gpus in with_gpus)
    # Ray counts resources in ten-thousandths.
    return 10_000 // max(1, min(most_a_gpu, by_cpus, by_trials)) / 10_000


def _nodes() -> list[tuple[float, float]]:
    """The CPUs and GPUs of each live node."""
    offers = (node["Resources"] for node in ray.nodes() if node["Alive"])  # type: ignore[no-untyped-call]
    return [(offer.get("CPU", 0), offer.get("GPU", 0)) for offer in offers]
