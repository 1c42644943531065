"""A learner's folder, and the names in it."""

import re

FITS = "fits.db"
RESULTS = "bounds.json"


def folder_name(learner: str) -> str:
    """The folder of a learner's results.

    Example:
        >>> folder_name("model.py:forest")
        'bounds-model-forest'
    """
    words = re.findall(r"\w+", learner.replace(".py:", ":"))
    return "-".join(["bounds", *words])[:100]
