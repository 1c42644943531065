"""The shipped study: how the bounds compare as a learner loses its stability."""

from typing import Any

NAME = "stability"
N = 10  # with few weights, small enough for a critic to learn from
TITLE = "Generalization bounds for stable and unstable learners"
DESCRIPTION = (
    "Viana, Velloso, Costa and Santos Filho end by asking how the bounds compare for stable and "
    "unstable learners. Here ridge loses its penalty, so that one point moves its predictions "
    "more, and SGLD loses its noise, so that its weights tell more about its training set."
)
SWEEPS: dict[str, dict[str, Any]] = {
    "ridge": {"penalty": [100.0, 10.0, 1.0, 0.1, 0.0], "dimension": 4},
    "sgld": {"noise": [1.0, 0.3, 0.1, 0.03, 0.0], "dimension": 2},
}
