"""Ray itself: a private local one, placement on any, and jobs on a remote one."""
