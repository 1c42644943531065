"""The experiments of Viana et al.: their statistics, and their claims put to the test."""
