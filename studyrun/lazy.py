"""torch, imported at first use, so that checking a study file does not wait for it."""

from typing import TYPE_CHECKING

__all__ = ["torch"]

if TYPE_CHECKING:
    import torch
else:

    class _Torch:
        def __getattr__(self, name):
            import torch  # as a statement, which torch.compile can follow

            value = getattr(torch, name)
            setattr(self, name, value)
            return value

    torch = _Torch()
