"""Find out which settings of neural mutual information estimators work."""

__version__ = "0.1.0"
