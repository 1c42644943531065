"""The variational bounds of Poole et al., against a truth that rises in steps."""
