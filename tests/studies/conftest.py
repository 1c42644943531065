import os
from unittest.mock import patch

from studyrun.cluster.connection import LOOPBACK_ONLY

# Ray reads these on import. Commands under test must not inherit them: they set their own.
with patch.dict(os.environ, LOOPBACK_ONLY):
    import ray  # noqa: F401
