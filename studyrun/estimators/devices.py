"""The device that fits run on."""

from __future__ import annotations

import platform
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path

from studyrun.errors import UsageError, require
from studyrun.lazy import torch

# CUDA's libraries allocate for themselves, and torch reports their failures as any other error.
_ALLOCATION_FAILURES = ("out of memory", "ALLOC_FAILED", "CUBLAS_STATUS_NOT_INITIALIZED")

_chosen: ContextVar[str | None] = ContextVar("device", default=None)


class NoGpuError(UsageError):
    """Raised when a GPU is asked for and torch cannot use one."""


@contextmanager
def on_device(name: str | None) -> Iterator[None]:
    """Make the named device the one that `choose_device()` returns within a block."""
    if name is not None:
        choose_device(name)
    token = _chosen.set(name or _chosen.get())
    try:
        yield
    finally:
        _chosen.reset(token)


def chosen_device() -> str | None:
    """Return the name that the innermost `on_device` was given, if any."""
    return _chosen.get()


def choose_device(name: str | None = None) -> torch.device:
    """Return the named device. By default, that of `on_device`, or else a GPU if there is one.

    Raises:
        NoGpuError: With the cause, if a GPU is named and CUDA is unusable.
    """
    name = name or _chosen.get()
    try:
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
    except RuntimeError:
        device = None
    if device is None or device.type not in ("cpu", "cuda"):
        raise UsageError(f"device must be cpu, cuda or cuda:N, got {name!r}")
    if device.type == "cuda":
        _start_cuda()
        gpus = torch.cuda.device_count()
        require((device.index or 0) < gpus, "device", f"one of the {gpus} GPUs here", name)
    return device


def _start_cuda() -> None:
    if not torch.backends.cuda.is_built():  # type: ignore[no-untyped-call]
        raise NoGpuError(f"no GPU can be used: torch {torch.__version__} was built without CUDA")
    try:
        torch.cuda.init()  # type: ignore[no-untyped-call]
    except RuntimeError as error:  # its first sentence names the driver or the missing card
        cause = str(error).partition(". ")[0]
        raise NoGpuError(f"no GPU can be used with CUDA {torch.version.cuda}: {cause}") from None


def gpu_bytes(device: torch.device) -> int:
    """Return the whole memory of a GPU."""
    return int(torch.cuda.get_device_properties(device).total_memory)


def is_out_of_memory(error: BaseException) -> bool:
    """Whether an error says that a GPU's memory ran out, in torch or a library such as cuBLAS."""
    if isinstance(error, torch.OutOfMemoryError):
        return True
    return isinstance(error, RuntimeError) and any(s in str(error) for s in _ALLOCATION_FAILURES)


@cache
def cpu_name() -> str:
    """Return this machine's CPU model name, which is recorded with each trial."""
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())


def is_fast_in_bfloat16() -> bool:
    """Whether this CPU multiplies bfloat16 matrices faster than float32 ones."""
    # Other makers' CPUs list the same instructions, but have not been timed.
    return "AMD" in cpu_name() and bool(torch.cpu._is_avx512_bf16_supported())
