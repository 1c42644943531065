"""The experiments of Viana et al.: their figures, and their claims put to the test."""
