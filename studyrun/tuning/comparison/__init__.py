"""Comparing estimators: each is tuned on the same budget, and confirmed on the same fresh data."""
