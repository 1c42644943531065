"""Sending a user's objects to Ray's workers, which may be unable to import where they came from."""

import pickle
import sys
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from studyrun.errors import UsageError
from studyrun.runtime.fingerprint import Fingerprint


@dataclass(frozen=True)
class Packed:
    """An object, pickled together with the user's code behind it."""

    pickled: bytes
    import_roots: tuple[str, ...]  # of the user's modules, which a function may import as it runs

    @classmethod
    def of(cls, subject: object, fingerprint: Fingerprint, name: str) -> Packed:
        """Pickle an object, or raise `UsageError` if it holds something like an open file.

        Args:
            subject: The object.
            fingerprint: Its fingerprint, which knows the user's modules behind it.
            name: What a message calls it.
        """
        import ray

        cloudpickle: Any = ray.cloudpickle
        for module in fingerprint.user_modules:
            cloudpickle.register_pickle_by_value(module)
        try:
            pickled = cloudpickle.dumps(subject)
        except Exception as error:
            raise UsageError(
                f"{name} cannot be sent to a worker: {error}. Open such things inside its functions"
            ) from None
        finally:
            for module in fingerprint.user_modules:
                cloudpickle.unregister_pickle_by_value(module)
        files = fingerprint.sources.files.items()
        roots = {str(path.parents[name.count("/")]) for name, path in files}
        return cls(pickled, tuple(sorted(roots)))

    def unpack(self) -> Any:
        """Unpickle the object on a worker. Consecutive tasks that use it share one copy."""
        sys.path.extend(root for root in self.import_roots if root not in sys.path)
        return _unpickled(self.pickled)


@lru_cache(maxsize=1)
def _unpickled(pickled: bytes) -> Any:
    return pickle.loads(pickled)
