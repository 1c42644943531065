"""Seeds hashed from exactly the things that they may depend on."""

import hashlib
import json

import numpy as np


def derive_seed(*parts: int | str) -> int:
    """A 128-bit seed that depends on `parts` alone, and is the same in every process."""
    digest = hashlib.sha256(json.dumps(parts).encode()).digest()
    return int.from_bytes(digest[:16], "little")


def generator(*parts: int | str) -> np.random.Generator:
    """A random generator seeded from `parts`.

    Example:
        >>> generator(0, "mask", 7).random() == generator(0, "mask", 7).random()
        True
    """
    return np.random.default_rng(derive_seed(*parts))
