"""Seeds hashed from exactly the things that they may depend on."""

import hashlib
import json

import numpy as np


def derive_seed(*parts: int | str) -> int:
    digest = hashlib.sha256(json.dumps(parts).encode()).digest()
    return int.from_bytes(digest[:16], "little")


def generator(*parts: int | str) -> np.random.Generator:
    return np.random.default_rng(derive_seed(*parts))
