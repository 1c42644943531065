"""Replaying a function's kernels from a CUDA graph, so that a GPU does not wait for Python.

A training step has 50 to 200 small kernels. Unless the stack is very wide, a GPU ends each before
the host has launched the next. A graph launches them all at once.
"""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

import torch
from torch import Tensor

from studyrun.estimators.devices import is_out_of_memory

_WAITED = "called a synchronizing CUDA operation"  # how torch's warning begins


class SlowStepWarning(RuntimeWarning):
    """A step cannot be replayed, and runs the plain way. The results are the same."""


@contextmanager
def capturable(device: torch.device) -> Iterator[None]:
    """Run a block where a `Replayed` can capture it: not on a GPU's default stream."""
    if device.type != "cuda":
        yield
        return
    with torch.cuda.device(device):
        stream = _own_stream(torch.cuda.current_device(), threading.get_ident())
        with torch.cuda.stream(stream):
            yield
        stream.synchronize()
        torch.cuda.empty_cache()  # a graph's memory serves nothing else, and the card may be shared


@cache
def _own_stream(gpu: int, thread: int) -> torch.cuda.Stream:
    """Always the same one, since cuBLAS keeps a workspace for each stream that it has met."""
    return torch.cuda.Stream(gpu)  # type: ignore[no-untyped-call]


class Replayed:
    """A function from a tensor to a tensor, which runs from a CUDA graph after its first call.

    A replay runs no Python. So the function must not read a tensor's value on the host, nor depend
    on host values that change. Both are checked, and such a function keeps running the plain way.
    The tensor that a replay returns is overwritten by the next.

    Args:
        function: Its argument always has the same shape. What it returns is compared with a replay.
        state: Returns the tensors that the function changes. After its first call, it must change
            them in place.
    """

    def __init__(
        self, function: Callable[[Tensor], Tensor], state: Callable[[], list[Tensor]]
    ) -> None:
        self._function, self._state = function, state
        self._calls, self._is_plain = 0, False
        self._graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, argument: Tensor) -> Tensor:
        self._calls += 1
        if self._is_plain or self._calls == 1:
            return self._function(argument)
        if self._graph is None:
            return self._capture(argument)
        self._argument.copy_(argument)
        self._graph.replay()
        return self._result

    def _capture(self, argument: Tensor) -> Tensor:
        """Make this call both ways from the same state, and keep the graph if they agree."""
        state = [tensor.detach() for tensor in self._state()]
        before = [tensor.clone() for tensor in state]
        with _counting_waits() as waits:
            expected = self._function(argument)
        if waits:  # capturing would fail, and could leave CUDA unusable
            self._give_up("it reads a tensor's value on the host, or copies one from there")
            return expected

        _restore(state, before)
        try:
            graph = self._record(argument)
        except RuntimeError as error:
            if is_out_of_memory(error):
                raise
            self._give_up(f"capturing it failed: {str(error).splitlines()[0]}")
        else:
            graph.replay()
            if torch.allclose(self._result, expected, rtol=1e-6, atol=1e-9, equal_nan=True):
                self._graph = graph
                return self._result
            self._give_up("a replay gave other values")
        _restore(state, before)
        return self._function(argument)

    def _record(self, argument: Tensor) -> torch.cuda.CUDAGraph:
        """Not through `torch.cuda.graph`, whose garbage collection outlasts a small fit."""
        self._argument, graph = argument.clone(), torch.cuda.CUDAGraph()
        # Only this frees earlier graphs' memory, and it cannot be called during a capture.
        torch.cuda.empty_cache()
        graph.capture_begin(capture_error_mode="thread_local")
        try:
            self._result = self._function(self._argument)
        finally:
            graph.capture_end()
        return graph

    def _give_up(self, cause: str) -> None:
        self._is_plain = True
        message = f"The training step runs without a CUDA graph, and so more slowly, since {cause}."
        warnings.warn(message, SlowStepWarning, stacklevel=1)


def _restore(state: list[Tensor], saved: list[Tensor]) -> None:
    for tensor, value in zip(state, saved, strict=True):
        tensor.copy_(value)


@contextmanager
def _counting_waits() -> Iterator[list[str]]:
    """Yield a list which, after the block, has an entry for each time the host waited for a GPU."""
    waits: list[str] = []
    mode = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings(record=True, action="always") as caught:
        torch.cuda.set_sync_debug_mode("warn")
        try:
            yield waits
        finally:
            torch.cuda.set_sync_debug_mode(mode)
    waits += [str(warning.message) for warning in caught if _WAITED in str(warning.message)]
