"""Bounds on the generalization gap of a user's learner: its fits, their store and its report."""
