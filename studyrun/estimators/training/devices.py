"""Where fits run, in which precision, and how many go into one stack there."""

from __future__ import annotations

import platform
from functools import cache
from pathlib import Path

from studyrun.errors import UsageError, require
from studyrun.estimators.critics import Joint, Selection
from studyrun.estimators.recipe import NEURAL, Recipe
from studyrun.estimators.training.layout import BLOCK_PAIRS, Layout
from studyrun.lazy import torch
from studyrun.tasks.cell import Cell

# On a CPU a stack is fastest while one layer's activations and the weights stay in the last cache.
_CACHED_VALUES_A_THREAD = 2**21
_CPU_STACK_BYTES = 2**30
_FLOAT_BYTES = 4
_COPIES_WITHOUT_A_TRAINER = 20
# One layer's multiplications in a step, under which a lone fit loses more to the conversions than
# bfloat16 saves. Measured on an AMD Zen 5.
_BFLOAT16_PRODUCTS = 2_000_000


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
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())


def uses_bfloat16(recipe: Recipe, layout: Layout) -> bool:
    """Whether a fit's inner layers run in bfloat16 on a CPU. By default, only where that is faster.

    No clock decides it, and nor does the stack, so the same seed always gives the same estimate.
    """
    if recipe.precision == "float32" or recipe.parts != [Joint]:
        return False
    if recipe.precision == "bfloat16":
        return True
    large = recipe.depth > 1 and layout.step_pairs * recipe.width**2 >= _BFLOAT16_PRODUCTS
    # Other makers' CPUs list the same instructions, but have not been timed.
    return large and "AMD" in cpu_name() and bool(torch.cpu._is_avx512_bf16_supported())


def bytes_a_fit(cell: Cell, recipe: Recipe, layout: Layout) -> int:
    """Roughly the most memory that one fit holds at a time."""
    columns = cell.task.columns
    if recipe.method != NEURAL:
        return _FLOAT_BYTES * _COPIES_WITHOUT_A_TRAINER * cell.samples * columns
    training = _step_rows(cell, recipe, layout) * (columns + recipe.width * (recipe.depth + 2))
    held_out_pairs = layout.rows * (1 + layout.report_negatives) // 2
    scoring = min(held_out_pairs, BLOCK_PAIRS) * 2 * (columns + recipe.width) + 6 * held_out_pairs
    if recipe.protocol == "stream":
        scoring = 0
    data = 3 * cell.samples * columns
    return (
        recipe.ensemble
        * _FLOAT_BYTES
        * (max(training, scoring) + data + 5 * _weights(cell, recipe))
    )


def stack_size(
    cell: Cell, recipe: Recipe, layout: Layout, device: torch.device, gpu_share: float = 1.0
) -> int:
    if recipe.method != NEURAL:
        return 1
    needed = bytes_a_fit(cell, recipe, layout)
    if device.type == "cuda":
        free, total = torch.cuda.mem_get_info(device)
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return max(1, int(0.8 * min(free + cached, gpu_share * total)) // needed)
    values = _step_rows(cell, recipe, layout) * recipe.width + _weights(cell, recipe)
    in_cache = _CACHED_VALUES_A_THREAD * torch.get_num_threads() // (values * recipe.ensemble)
    return max(1, min(in_cache, _CPU_STACK_BYTES // needed))


def _step_rows(cell: Cell, recipe: Recipe, layout: Layout) -> int:
    """The most rows that a network meets in a step. A selection critic's are single points."""
    return max(layout.step_pairs, layout.batch * cell.task.columns * (Selection in recipe.parts))


def _weights(cell: Cell, recipe: Recipe) -> int:
    return recipe.width * (cell.task.columns + recipe.width * (recipe.depth - 1))
