"""The published findings of the shipped studies."""
