"""Penalised least squares on a sum of terms, for many penalties on the last term."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse
from scipy.linalg import solve_banded
from scipy.sparse.linalg import splu

from studyrun.estimators.auto.local import Codes
from studyrun.tasks.base import Array

_RIDGE = 1e-6
_DENSE_SHARE = 0.05  # of nonzero entries. Past it, sparse factors fill up and are the slower
_MOST_IN_A_COMPLEMENT = 256  # coefficients, since it is dense

type Sparse = Any  # a `csr_array`, whose stubs allow no slices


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
    known: list[Sparse] = [*(term.penalty for term in settled), sparse.csr_array((last, last))]
    gram = fitted.T @ fitted + _RIDGE * sparse.eye_array(design.shape[1]) + sparse.block_diag(known)
    first = design.shape[1] - last
    if not settled or min(first, last) >= _MOST_IN_A_COMPLEMENT:
        solve = _solve_whole
    else:  # the larger part is eliminated, which leaves a Schur complement
        solve = _eliminate_settled if first > last else _eliminate_last
    penalties = [term.penalty for term in trials]
    for coefficients in solve(gram.tocsr(), fitted.T @ targets[learn], first, penalties):
        yield wanted @ coefficients


# Each of these three solves `gram` for `moments`, with each of `penalties` added to its last term.
# That term's coefficients follow the `first`.
def _solve_whole(
    gram: Sparse, moments: Array, first: int, penalties: Sequence[Sparse]
) -> Iterator[Array]:
    for penalty in penalties:
        yield _solve(gram + sparse.block_diag([sparse.csr_array((first, first)), penalty]), moments)


def _eliminate_settled(
    gram: Sparse, moments: Array, first: int, penalties: Sequence[Sparse]
) -> Iterator[Array]:
    """The settled terms are eliminated once, for all the penalties."""
    between = gram[:first, first:].toarray()
    solved = _solve(gram[:first, :first], np.c_[between, moments[:first]])
    shift, alone = np.hsplit(solved, [between.shape[1]])
    complement = gram[first:, first:].toarray() - between.T @ shift
    remaining = moments[first:] - between.T @ alone
    for penalty in penalties:
        of_last = _solve_dense(complement + penalty.toarray(), remaining)
        yield np.vstack([alone - shift @ of_last, of_last])


def _eliminate_last(
    gram: Sparse, moments: Array, first: int, penalties: Sequence[Sparse]
) -> Iterator[Array]:
    """The last term is eliminated for each penalty, which is quick since it is a narrow band."""
    of_settled, between = np.vsplit(gram[:, :first].toarray(), [first])
    own, sides = gram[first:, first:], np.c_[between, moments[first:]]
    for penalty in penalties:
        shift, alone = np.hsplit(_solve_banded(own + penalty, sides), [first])
        found = _solve_dense(of_settled - between.T @ shift, moments[:first] - between.T @ alone)
        yield np.vstack([found, alone - shift @ found])


def _solve_banded(system: sparse.csr_array, moments: Array) -> Array:
    rows, columns = (entries := system.tocoo()).coords
    width = int((rows - columns).max())
    band = np.zeros((2 * width + 1, system.shape[0]))
    band[width + rows - columns, columns] = entries.data
    return np.asarray(solve_banded((width, width), band, moments))


def _solve(system: sparse.csr_array, moments: Array) -> Array:
    if system.nnz > _DENSE_SHARE * system.shape[0] ** 2:
        return _solve_dense(system.toarray(), moments)
    # Positive definite, so no pivoting is needed, and the factors stay sparse.
    return np.asarray(splu(system.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0).solve(moments))


def _solve_dense(system: Array, moments: Array) -> Array:
    """By LU, since rounding can leave a complement just short of positive definite."""
    return np.asarray(torch.linalg.solve(*map(torch.from_numpy, (system, moments))).numpy())
