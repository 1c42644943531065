"""Keeping a caller's torch settings away from the estimators."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch


@contextmanager
def cuda_products(precision: str) -> Iterator[None]:
    """Set the precision of a GPU's float32 matrix products for a block: "ieee" or "tf32"."""
    matmul = torch.backends.cuda.matmul
    before, matmul.fp32_precision = matmul.fp32_precision, precision
    try:
        yield
    finally:
        matmul.fp32_precision = before


@contextmanager
def torch_defaults() -> Iterator[None]:
    """Run a block or a decorated function with torch's default grad mode, dtype and device.

    An estimate is often asked for inside an evaluation loop, under `torch.no_grad`,
    `inference_mode` or `autocast`. Its critics must still train, and give the same value.
    """
    with ExitStack() as stack:
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.enable_grad())
        for device_type in ("cpu", "cuda"):
            if torch.is_autocast_enabled(device_type):
                stack.enter_context(torch.autocast(device_type, enabled=False))
        if torch.get_default_device().type != "cpu":
            stack.enter_context(torch.device("cpu"))
        stack.callback(torch.set_default_dtype, torch.get_default_dtype())
        torch.set_default_dtype(torch.float32)
        stack.enter_context(cuda_products("ieee"))
        yield
