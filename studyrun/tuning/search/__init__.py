"""Running a study's trials: Optuna proposes them, and Ray Tune places them."""
