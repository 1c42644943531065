"""Keeping a caller's torch settings away from the estimators."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch


@contextmanager
def torch_defaults() -> Iterator[None]:
    """Run a block or a decorated function with torch's default grad mode, precision and device.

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
        _use_full_precision(stack)
        yield


def _use_full_precision(afterwards: ExitStack) -> None:
    """Turn off TF32 and bfloat16 in float32 products, which would round the data themselves."""
    for backend in torch.backends.cuda.matmul, torch.backends.mkldnn.matmul:  # type: ignore[attr-defined]
        afterwards.callback(setattr, backend, "fp32_precision", backend.fp32_precision)
        backend.fp32_precision = "ieee"
    # torch has an older setting beside those, and raises an error where they disagree.
    afterwards.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
    torch.set_float32_matmul_precision("highest")
