"""A learner's folder, and the names in it."""

import re

FITS = "fits.db"
RESULTS = "bounds.json"


def folder_name(learner: str) -> str:
    """For example bounds-ridge, or bounds-model-forest for model.py:forest."""
    words = re.findall(r"\w+", learner.replace(".py:", ":"))
    return "-".join(["bounds", *words])[:100]
