"""Making Tune keep a pool's idle workers, and send each trial to the worker chosen for it.

Tune's own cache ends an idle actor unless a trial already waits for it, so at each barrier between
stages it ends all but one. It also kills a starting actor whenever an equal one falls idle.
"""

from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from ray.tune import PlacementGroupFactory
from ray.tune.utils.object_cache import _ObjectCache


class WorkerRequest(PlacementGroupFactory):
    """One worker's resources. Tune reuses an actor for an equal request, so each has a name.

    Args:
        worker: Its name.
        cpus: Its cores.
        gpus: Its share of a GPU.
        node: The id of the node to start it on, or None for any.
    """

    def __init__(self, worker: str, cpus: int, gpus: float, node: str | None) -> None:
        where = {"bundle_label_selector": [{"ray.io/node-id": node}]} if node else {}
        super().__init__([{"CPU": cpus, "GPU": gpus}], **where)  # type: ignore[arg-type]
        self.worker = worker

    def __eq__(self, other: object) -> bool:
        return isinstance(other, WorkerRequest) and self.worker == other.worker

    def __hash__(self) -> int:
        return hash(self.worker)


class _ActorCache(_ObjectCache):
    def __init__(self, is_wanted: Callable[[str], bool]) -> None:
        super().__init__()
        self._is_wanted = is_wanted

    def cache_object(self, key: Any, obj: Any) -> bool:
        self._cached_objects[key].append(obj)
        self._num_cached_objects += 1
        return True

    def flush_cached_objects(self, force_all: bool = False) -> Generator[Any]:
        request: Any
        for request in list(self._cached_objects):
            if force_all or not self._is_wanted(request.worker):
                actors = self._cached_objects.pop(request)
                self._num_cached_objects -= len(actors)
                yield from actors


@contextmanager
def actors_kept(is_wanted: Callable[[str], bool]) -> Iterator[None]:
    """Within this block, Tune keeps an idle actor while `is_wanted` holds for its worker's name."""
    cache = _ActorCache(is_wanted)
    with patch("ray.tune.execution.tune_controller._ObjectCache", return_value=cache):
        yield
