"""A learner's folder, and the names in it."""

import re
from pathlib import PurePath

FITS = "fits.db"
RESULTS = "bounds.json"


def folder_name(learner: str) -> str:
    """For example bounds-ridge, or bounds-model-forest for path/model.py:forest."""
    words = re.findall(r"\w+", PurePath(learner).name.replace(".py:", ":"))
    return "-".join(["bounds", *words])[:60]
