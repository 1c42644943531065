"""How much memory a fit takes, and so how many go into one stack."""

from __future__ import annotations

from typing import TYPE_CHECKING

from studyrun.estimators.estimator import FLOAT_BYTES, Layout
from studyrun.estimators.training.knobs import parts_of
from studyrun.estimators.training.layout import BLOCK_PAIRS
from studyrun.lazy import torch
from studyrun.tasks.cell import Cell

if TYPE_CHECKING:
    from studyrun.estimators.recipe import Recipe

# On a CPU a stack is fastest while one layer's activations and the weights stay in the last cache.
_CACHED_VALUES_A_THREAD = 2**20
_CPU_STACK_BYTES = 2**30
# A GPU is long since busy with this many, and the host must hold their data too.
_GPU_STACK_FITS, _GPU_STACK_BYTES = 1024, 2**34
_GPU_SHARE_USED = 0.8  # the rest is for the allocator's fragments
# Themselves, their gradients, Adam's two moments and the best so far. A moving average adds
# one, and weight decay two.
_COPIES_OF_THE_WEIGHTS = 5


def bytes_a_fit(cell: Cell, recipe: Recipe, layout: Layout) -> int:
    """Estimate the peak memory of one fit, in bytes."""
    columns = cell.task.columns
    training = step_rows(cell, recipe, layout) * (columns + recipe.width * (recipe.depth + 2))
    held_out_pairs = layout.rows * (1 + layout.report_negatives) // 2
    scoring = min(held_out_pairs, BLOCK_PAIRS) * 2 * (columns + recipe.width) + 6 * held_out_pairs
    if recipe.protocol == "stream":
        scoring = 0
    permutations = layout.negatives if recipe.shuffle == "permutation" else 0
    data = cell.samples * (3 * columns + 4 * (1 + permutations))  # with two epochs' shuffles
    copies = _COPIES_OF_THE_WEIGHTS + bool(recipe.averaging) + 2 * bool(recipe.weight_decay)
    values = max(training, scoring) + data + copies * _weights(cell, recipe)
    return int(recipe.ensemble * FLOAT_BYTES * values)


def stack_size(
    cell: Cell, recipe: Recipe, layout: Layout, device: torch.device, gpu_share: float = 1.0
) -> int:
    """Return how many fits to train at once, to fill a GPU's memory or suit a CPU's cache."""
    if device.type != "cuda":
        return cpu_stack_size(cell, recipe, layout)
    free, total = torch.cuda.mem_get_info(device)
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    available = int(_GPU_SHARE_USED * min(free + cached, gpu_share * total))
    fitting = min(available, _GPU_STACK_BYTES) // bytes_a_fit(cell, recipe, layout)
    return max(1, min(fitting, _GPU_STACK_FITS))


def cpu_stack_size(cell: Cell, recipe: Recipe, layout: Layout) -> int:
    """Return how many fits to train at once on a CPU, given torch's number of threads."""
    values = step_rows(cell, recipe, layout) * recipe.width + _weights(cell, recipe)
    in_cache = _CACHED_VALUES_A_THREAD * torch.get_num_threads() // (values * recipe.ensemble)
    return max(1, min(int(in_cache), _CPU_STACK_BYTES // bytes_a_fit(cell, recipe, layout)))


def step_rows(cell: Cell, recipe: Recipe, layout: Layout) -> int:
    """Return the most rows that a network meets in a step."""
    if any(part.reads_points for part in parts_of(recipe)):
        return max(layout.step_pairs, layout.batch * cell.task.columns)
    return layout.step_pairs


def _weights(cell: Cell, recipe: Recipe) -> int:
    return int(recipe.width * (cell.task.columns + recipe.width * (recipe.depth - 1)))
