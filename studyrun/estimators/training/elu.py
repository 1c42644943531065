"""ELU, in place. On a CPU, torch's own spends over ten times as long in its expm1."""

import math
from typing import Any

import torch
from torch import Tensor


def elu_(hidden: Tensor) -> Tensor:
    """The ELU of Clevert et al. (2016), which overwrites its input."""
    if not hidden.is_cpu:  # on a GPU, one kernel beats five
        return torch.nn.functional.elu(hidden, inplace=True)
    activated: Tensor = _Elu.apply(hidden)
    return activated


class _Elu(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, hidden: Tensor) -> Tensor:
        # In bfloat16, subtracting 1 would leave two digits.
        below = hidden.float().clamp_(max=0) if hidden.itemsize < 4 else hidden.clamp(max=0)
        below.mul_(math.log2(math.e)).exp2_().sub_(1)
        context.mark_dirty(hidden.clamp_(min=below.to(hidden.dtype)))
        context.save_for_backward(hidden)
        return hidden

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Any:
        return torch.ops.aten.elu_backward(gradient, 1, 1, 1, True, *context.saved_tensors)
