"""The mutual information in a user's table, with an interval and a verdict."""
