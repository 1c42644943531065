"""Which worker runs each trial, and which workers start and end. It needs no Ray.

A trial is given only to a worker that has started. So none waits for resources that Ray cannot
find, and each is placed as late as possible.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from studyrun.runtime.placement import Node
from studyrun.tuning.search.demand import Demand, Device, EarliestFinish
from studyrun.tuning.search.room import Worker, in_the_way

# Processes on one GPU take turns, so more than four gain nothing.
_SHARERS = (4, 2, 1)
# Starting a worker takes 3 s or more. One that is not needed for this long gives its place up.
KEEP_WARM_SECONDS = 60.0
# Trials that take this long keep a GPU busy, and a wider stack would only delay their results.
_MOST_STACKED_SECONDS = 10.0

_Unplaced = tuple[Demand, tuple[Device, ...]]


class Pool:
    """A study's workers, and the trials that wait for one.

    Args:
        gpus: The share of a GPU for every trial that can use one. With None, each is chosen.
        trials: How many there are to run in all.

    Attributes:
        workers: Those that are ready or starting, by name. Any other process should be ended.
        waiting: The demand of each trial that has no worker yet, by id, the oldest first.
        running: The same, for those that have one.
    """

    def __init__(self, gpus: float | None, trials: int) -> None:
        self._fixed_share, self._trials = gpus, trials
        self.workers: dict[str, Worker] = {}
        self.waiting: dict[int, Demand] = {}
        self.running: dict[int, Demand] = {}
        self._nodes: Mapping[str, Node] = {}
        self._gpus = 0
        self._gpu_bytes: dict[str | None, int] = {}  # of the smallest GPU seen on each node
        self._earliest = EarliestFinish()

    @property
    def load(self) -> int:
        """How many trials wait or run. Those that share their fits count once."""
        return len(
            {demand.fits or trial for trial, demand in (self.waiting | self.running).items()}
        )

    def parallelism(self, nodes: Mapping[str, Node]) -> int:
        """Return how many trials run at once. Beside a GPU, cores that get none do not count."""
        slots, staying = sum(node.slots for node in nodes.values()), self._staying()
        if any(worker.share for worker in staying):
            slots = min(slots, max(len(staying), _SHARERS[0] * self._gpus))
        return max(1, slots)

    def plan(self, nodes: Mapping[str, Node], now: float) -> list[Worker]:
        """Return the workers that have just been given a trial, and the new ones to start.

        Args:
            nodes: The live nodes, by id.
            now: The time, in seconds.
        """
        self._nodes = nodes
        self._gpus = 0 if self._fixed_share == 0 else sum(node.gpus for node in nodes.values())
        self._retire_unwanted(now)
        given, unplaced = self._assign()
        started = self._grow(unplaced)
        self.workers = {
            n: w for n, w in self.workers.items() if w.trial is not None or not w.retiring
        }
        return given + started

    def started(
        self, worker: Worker, node: str, gpu: str | None, gpu_bytes: int, now: float
    ) -> None:
        """Note that a worker is ready on this node, and on this GPU with so much memory in all."""
        worker.ready, worker.node, worker.gpu, worker.needed_at = True, node, gpu, now
        if worker.share:
            self._gpu_bytes[node] = min(gpu_bytes, self._gpu_bytes.get(node, gpu_bytes))

    def finished(self, worker: Worker, seconds: float | None, now: float) -> None:
        """Free a worker. `seconds` is how long its trial took, or None if that was cut short."""
        demand, *others = map(self.running.pop, worker.trials)
        if seconds is not None and not others:
            sharers = self._busy()[worker.node, worker.gpu] if worker.share else 1
            self._earliest.observe(demand, worker.device, seconds / sharers)
        node = worker.node or ""
        if not worker.share or (node in self._nodes and worker.share <= self._share(demand, node)):
            worker.needed_at = now
        worker.trial, worker.stacked = None, []

    def lost(self, worker: Worker) -> None:
        """Forget a worker that has died or must not be used again, and any trial that it ran."""
        del self.workers[worker.name]
        for trial in worker.trials:
            del self.running[trial]

    def _staying(self) -> list[Worker]:
        return [w for w in self.workers.values() if w.node and not w.retiring]

    def _by_node(self) -> dict[str | None, list[Worker]]:
        by_node = defaultdict(list)
        for worker in self._staying():
            by_node[worker.node].append(worker)
        return by_node

    def _busy(self) -> Counter[tuple[str | None, str | None]]:
        """How many trials run on each GPU."""
        on_gpus = (w for w in self.workers.values() if w.share and w.trial is not None)
        return Counter((worker.node, worker.gpu) for worker in on_gpus)

    def _retire_unwanted(self, now: float) -> None:
        for worker in self._staying():
            cold = worker.idle and now - worker.needed_at > KEEP_WARM_SECONDS
            worker.retiring = cold or worker.node not in self._nodes
        # Ray has the last word on where a worker lands, so one may have taken another's place.
        for node, workers in self._by_node().items():
            if node and not all(worker.ready for worker in workers):
                for worker in in_the_way(workers, self._nodes[node]) or []:
                    worker.retiring = True

    def _assign(self) -> tuple[list[Worker], list[_Unplaced]]:
        """Give waiting trials to idle workers. Returns those workers, and what still waits."""
        idle = [worker for worker in self._staying() if worker.idle]
        on_gpus = [w.trial for w in self.workers.values() if w.share and w.trial is not None]
        sharers = len(on_gpus)
        # Running trials are half done, on average.
        backlog = sum(self.running[trial].gpu_seconds for trial in on_gpus) / 2
        given, unplaced = [], []
        for trial, demand in list(self.waiting.items()):
            if trial not in self.waiting:  # it has joined an earlier one's stack
                continue
            devices = self._devices(demand, backlog, sharers)
            if worker := self._best(idle, demand, devices):
                idle.remove(worker)
                worker.trial, self.running[trial] = trial, self.waiting.pop(trial)
                stackable = self._stackable(demand) if worker.share else []
                fits = {demand.fits, *(self.waiting[other].fits for other in stackable)} - {None}
                worker.stacked = [
                    other
                    for other, its in self.waiting.items()
                    if other in stackable or its.fits in fits
                ]
                self.running |= {other: self.waiting.pop(other) for other in worker.stacked}
                given.append(worker)
            else:
                unplaced.append((demand, devices))
            if (worker.device if worker else devices[0]) == "gpu":
                backlog += demand.gpu_seconds
                sharers += bool(worker)
        return given, unplaced

    def _stackable(self, demand: Demand) -> list[int]:
        """Waiting trials to train in one stack with this one. Each other GPU is left its part."""
        if demand.stack is None:
            return []
        alike = [trial for trial, other in self.waiting.items() if other.stack == demand.stack]
        most = max(0, int(_MOST_STACKED_SECONDS / demand.gpu_seconds) - 1)
        return alike[: min(most, len(alike) // self._gpus)]

    def _devices(self, demand: Demand, backlog: float, sharers: int) -> tuple[Device, ...]:
        if self._fixed_share and math.isfinite(demand.gpu_seconds):
            return ("gpu",)
        if not self._gpus:
            return ("cpu",)
        return self._earliest.devices(demand, backlog / self._gpus, sharers / self._gpus)

    def _best(
        self, workers: Sequence[Worker], demand: Demand, devices: Sequence[Device]
    ) -> Worker | None:
        """The smallest that suits, on the least busy GPU. Of equals, the others may go cold."""
        if not (suited := [worker for worker in workers if self._suits(worker, demand, devices)]):
            return None
        busy = self._busy()
        return min(
            suited,
            key=lambda w: (devices.index(w.device), w.share, busy[w.node, w.gpu], -w.needed_at),
        )

    def _suits(self, worker: Worker, demand: Demand, devices: Sequence[Device]) -> bool:
        if worker.device not in devices:
            return False
        return not worker.share or worker.share >= self._least_share(demand, worker.node)

    def _least_share(self, demand: Demand, node: str | None) -> float:
        """The share that has the memory. A node's first worker to start tells how much there is."""
        if demand.whole_gpu:
            return 1.0
        if self._fixed_share:
            return self._fixed_share
        known = node in self._gpu_bytes
        return _share_among(self._gpu_bytes[node] / demand.gpu_bytes if known else math.inf)

    def _share(self, demand: Demand, node: str) -> float:
        """The share for a new worker. Ray fills one GPU before the next, and all must be used."""
        least = self._least_share(demand, node)
        if self._fixed_share:
            return least
        slots, gpus = self._nodes[node]
        return max(least, _share_among(min(slots / gpus, self._trials / self._gpus)))

    def _grow(self, unplaced: Sequence[_Unplaced]) -> list[Worker]:
        """Add a worker for each waiting trial that has none on its way, as far as they fit."""
        known = set(self.workers)
        coming = [worker for worker in self._staying() if not worker.ready]
        full: set[tuple[str, float]] = set()
        unserved = []
        for position, (demand, devices) in enumerate(unplaced):
            # Only the oldest trial may insist, so that two cannot end each other's workers.
            stranded = position == 0 and not self._best(self._staying(), demand, devices)
            for device in devices:
                if worker := self._best(coming, demand, [device]):
                    coming.remove(worker)
                    break
                if self._add(demand, device, stranded, full):
                    break
            else:
                unserved.append((demand, devices))
        if unserved and all(worker.ready for worker in self.workers.values()):
            # One more than fits asks an autoscaler for another node.
            demand, devices = unserved[0]
            share = self._least_share(demand, None) if "gpu" in devices else 0.0
            spare = Worker(share, node=None)
            self.workers[spare.name] = spare
        return [worker for name, worker in self.workers.items() if name not in known]

    def _add(
        self, demand: Demand, device: Device, stranded: bool, full: set[tuple[str, float]]
    ) -> bool:
        """Add a worker where it ends the fewest others. `full` remembers where none would fit."""
        shares = {
            name: self._share(demand, name) if device == "gpu" else 0.0
            for name, node in self._nodes.items()
            if device == "cpu" or node.gpus
        }
        if not (untried := shares.items() - full):
            return False
        options, by_node = [], self._by_node()
        for name, share in sorted(untried):
            new, node, neighbours = Worker(share, name), self._nodes[name], by_node[name]
            ending = in_the_way([*neighbours, new], node)
            if ending is None or not (stranded or self._may_displace(new, ending, neighbours)):
                full.add((name, share))
                continue
            # Workers with GPUs spread out, and the others keep away from GPUs.
            crowding = sum(w.share for w in neighbours) / node.gpus if share else node.gpus
            options.append((len(ending), crowding, new, ending))
        if not options:
            return False
        *_, new, ending = min(options, key=lambda option: option[:2])
        for worker in ending:
            worker.retiring = True
        for spare in self.workers.values():
            if spare.node is None and spare.share == new.share:
                spare.node = new.node  # Ray gives this place to the one that asked first
                return True
        self.workers[new.name] = new
        return True

    def _may_displace(
        self, new: Worker, ending: Sequence[Worker], neighbours: Sequence[Worker]
    ) -> bool:
        """Only larger workers displace smaller ones, so that two kinds do not take turns."""
        if any(worker.share >= new.share for worker in ending):
            return False
        on_cores = [worker for worker in self._staying() if not worker.share] if ending else []
        if len(on_cores) == 1 and on_cores[0] in ending:
            return False  # the next trial that cannot use a GPU would take its place back
        assert new.node
        has_unused_gpu = sum(bool(w.share) for w in neighbours) < self._nodes[new.node].gpus
        return has_unused_gpu or all(worker.idle for worker in ending)


def _share_among(most: float) -> float:
    """The smallest share of a GPU that lets no more than `most` workers onto it."""
    return 1 / next((sharers for sharers in _SHARERS if sharers <= most), 1)
