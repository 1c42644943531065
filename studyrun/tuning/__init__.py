"""Tuning an estimator: from a study file to confirmed guidelines."""
