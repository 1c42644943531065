"""From information to bounds on the generalization gap."""
