"""Checks on rows: copies, sorted tables, groups and time series."""
