"""The device that fits run on."""

from __future__ import annotations

import platform
from functools import cache
from pathlib import Path

from studyrun.errors import UsageError, require
from studyrun.lazy import torch


def choose_device(name: str | None = None) -> torch.device:
    """The named device, or by default a GPU if there is one."""
    try:
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
    except RuntimeError:
        raise UsageError(f"device must be cpu, cuda or cuda:N, got {name!r}") from None
    gpus = torch.cuda.device_count()
    present = device.type == "cpu" or (device.type == "cuda" and (device.index or 0) < gpus)
    require(present, "device", f"cpu or one of the {gpus} GPUs that torch sees", name)
    return device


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
