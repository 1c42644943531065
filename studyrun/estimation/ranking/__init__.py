"""The information of many columns at once, each with a target or with each other."""
