"""ELU, in place. torch's own takes a third of a fit's time on a CPU, in its slow expm1."""

import math
from typing import Any

import torch
from torch import Tensor


def elu_(hidden: Tensor) -> Tensor:
    # On a GPU one kernel beats five, and in bfloat16 subtracting 1 would leave two digits.
    if not hidden.is_cpu or hidden.dtype == torch.bfloat16:
        return torch.nn.functional.elu(hidden, inplace=True)
    activated: Tensor = _Elu.apply(hidden)  # type: ignore[no-untyped-call]
    return activated


class _Elu(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, hidden: Tensor) -> Tensor:
        below = hidden.clamp(max=0).mul_(math.log2(math.e)).exp2_().sub_(1)
        context.mark_dirty(hidden.clamp_(min=below))
        context.save_for_backward(hidden)
        return hidden

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Any:
        return torch.ops.aten.elu_backward(gradient, 1, 1, 1, True, *context.saved_tensors)
