"""The one trainer of neural critics, which fits many of them in one stack."""
