"""What the live nodes offer to one kind of work, and the refusal of work that none can run."""

import math
import time
from dataclasses import dataclass, field
from typing import NamedTuple

from studyrun.errors import UsageError, argument

_REFRESH_SECONDS = 1.0
# How long running work waits for a node, once it has lost all that could run it.
_NODELESS_SECONDS = 120


class Node(NamedTuple):
    """A live node: for how many pieces of work at once it has the cores, and its GPUs."""

    slots: int
    gpus: int


@dataclass
class Placement:
    """The least that one piece of work needs, and the nodes that have it.

    Attributes:
        cpus: The cores that it needs.
        gpus: The share of one GPU that it needs, or 0.
        wait: Whether a request that no node can meet is left for an autoscaler.
        work: What messages call it, such as "trial".
        setting: What messages tell the user to change.
    """

    cpus: int
    gpus: float
    wait: bool
    work: str
    setting: str
    _offers: dict[str, tuple[float, float]] = field(default_factory=dict, init=False)
    _read_at: float = field(default=-math.inf, init=False)
    _met_at: float = field(default=-math.inf, init=False)

    def nodes(self, fresh: bool = False) -> dict[str, Node]:
        """Return the live nodes that have the cores, by id. Unless `fresh`, up to a second old."""
        import ray

        if fresh or time.monotonic() - self._read_at > _REFRESH_SECONDS:
            self._read_at = time.monotonic()
            self._offers = {
                node["NodeID"]: (node["Resources"].get("CPU", 0), node["Resources"].get("GPU", 0))
                for node in ray.nodes()  # type: ignore[no-untyped-call]
                if node["Alive"]
            }
        return {
            name: Node(int(cpus // self.cpus), int(gpus))
            for name, (cpus, gpus) in self._offers.items()
            if cpus >= self.cpus
        }

    def slots_or_refuse(self) -> int:
        """Return how many pieces of work the live nodes can run at once.

        Raises:
            UsageError: If they never could run one, or have not for two minutes, unless `wait`.
                Ray itself would wait for ever.
        """
        slots = sum(
            min(node.slots, node.gpus * int(1 / self.gpus)) if self.gpus else node.slots
            for node in self.nodes().values()
        )
        if slots:
            self._met_at = time.monotonic()
        elif not self.wait and time.monotonic() - self._met_at > _NODELESS_SECONDS:
            offers = sorted({f"{c:g} CPUs and {g:g} GPUs" for c, g in self._offers.values()})
            raise UsageError(
                f"each {self.work} needs {self.cpus} CPUs and {self.gpus:g} GPUs, and no node has "
                f"that (they have {'; '.join(offers)}). Change {self.setting}, or pass "
                f"{argument('wait', True)} for an autoscaler"
            )
        return slots
