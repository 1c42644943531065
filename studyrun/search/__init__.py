"""Studies: their files, their trials on Ray, and their record in Optuna."""
