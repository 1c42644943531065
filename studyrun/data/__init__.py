"""A user's own data: reading it, and an estimate with its verdict."""
