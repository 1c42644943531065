"""Estimates from a density model, which have no log M ceiling. docs/density.md has the method."""
