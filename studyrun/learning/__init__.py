"""A user's own learner: running its fits, storing them, and reporting its bounds."""
