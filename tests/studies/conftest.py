import os
from unittest.mock import patch

from studyrun.cluster.connection import LOOPBACK_ONLY

# Ray reads these on import. Commands under test must not inherit them: they set their own.
with patch.dict(os.environ, LOOPBACK_ONLY):
    import ray  # noqa: F401


def pytest_collection_modifyitems(items):
    """Ray's clients can end their process once their cluster is gone, so its tests come last."""
    items.sort(key=lambda item: "cluster" in item.fixturenames)
