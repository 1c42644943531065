"""Looking up the guideline for a situation in finished studies."""
