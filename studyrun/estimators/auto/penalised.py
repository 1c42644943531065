"""Penalised least squares on a sum of terms, for many penalties on the last term."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from scipy.sparse.linalg import splu

from studyrun.estimators.auto.local import Codes
from studyrun.tasks.base import Array

_RIDGE = 1e-6
_DENSE_SHARE = 0.05  # of nonzero entries. Past it, sparse factors fill up and are the slower
_MOST_IN_A_COMPLEMENT = 256  # coefficients, since it is dense


class Term(NamedTuple):
    """One part of an additive model, such as a spline in one column."""

    design: sparse.csr_array  # (rows, coefficients)
    penalty: sparse.csr_array  # (coefficients, coefficients)


def predictions(
    settled: Sequence[Term], trials: Sequence[Term], targets: Array, learn: Codes, at: Codes
) -> Iterator[Array]:
    """Fit the `settled` terms together with each of `trials` in turn, and yield its predictions.

    Args:
        settled: The terms that every fit has.
        trials: Terms of one design, which differ in their penalty.
        targets: (rows, targets).
        learn: The rows to fit.
        at: The rows to predict. Each result has shape (len(at), targets).
    """
    design = sparse.hstack([term.design for term in (*settled, trials[0])], format="csr")
    fitted, wanted, last = design[learn], design[at], trials[0].design.shape[1]
    gram = fitted.T @ fitted + _RIDGE * sparse.eye_array(design.shape[1])
    moments, first = fitted.T @ targets[learn], design.shape[1] - last
    penalties = [term.penalty for term in settled]
    if last >= min(first, _MOST_IN_A_COMPLEMENT):
        for term in trials:
            yield wanted @ _solve(gram + sparse.block_diag([*penalties, term.penalty]), moments)
        return
    # The settled terms are the larger part, so they are eliminated once (a Schur complement).
    gram = gram.tocsr()
    between = gram[:first, first:].toarray()
    solved = _solve(
        gram[:first, :first] + sparse.block_diag(penalties), np.c_[between, moments[:first]]
    )
    shift, alone = solved[:, :last], solved[:, last:]
    complement = gram[first:, first:].toarray() - between.T @ shift
    remaining = moments[first:] - between.T @ alone
    for term in trials:
        of_last = _solve_dense(complement + term.penalty.toarray(), remaining)
        yield wanted @ np.vstack([alone - shift @ of_last, of_last])


def _solve(system: sparse.csr_array, moments: Array) -> Array:
    if system.nnz > _DENSE_SHARE * system.shape[0] ** 2:
        return _solve_dense(system.toarray(), moments)
    # Positive definite, so no pivoting is needed, and the factors stay sparse.
    return np.asarray(splu(system.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0).solve(moments))


def _solve_dense(system: Array, moments: Array) -> Array:
    """By LU, since rounding can leave a complement just short of positive definite."""
    return np.asarray(torch.linalg.solve(*map(torch.from_numpy, (system, moments))).numpy())
