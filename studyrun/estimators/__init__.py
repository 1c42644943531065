"""Estimators of mutual information: variants, critics, recipes and the one trainer."""
