"""Normal equations that may be singular."""

import numpy as np

from prespec_core.arrays import Flags, Floats
from prespec_core.native_threads import reproducible_learning

# A column is redundant when earlier ones leave less than this share of its sum of squares.
REDUNDANT_BELOW = 1e-11
PANEL = 128  # columns that are factorised together
REGULAR_ABOVE = 1e-4  # the least of a scaled Cholesky factor's diagonal


def _unit_diagonal(gram: Floats) -> tuple[Floats, Floats]:
    diagonal = np.diag(gram)
    scale = 1 / np.sqrt(np.where(diagonal > 0, diagonal, 1))
    return gram * scale * scale[:, None], scale


def independent_columns(gram: Floats) -> Flags:
    """Cholesky's factorisation, skipping each column that the earlier ones already span."""
    scaled, _ = _unit_diagonal(gram)
    if _wide_factor(scaled) is not None:
        return np.ones(len(scaled), bool)
    factor = np.zeros_like(scaled)
    for start in range(0, len(scaled), PANEL):
        stop = min(start + PANEL, len(scaled))
        panel = scaled[start:, start:stop] - factor[start:, :start] @ factor[start:stop, :start].T
        for column in range(start, stop):
            rest = (
                panel[column - start :, column - start] - factor[column:, start:column] @ factor[column, start:column]
            )
            if rest[0] > REDUNDANT_BELOW:
                factor[column:, column] = rest / np.sqrt(rest[0])
    return np.diag(factor) > 0


def _wide_factor(scaled: Floats) -> Floats | None:
    """Cholesky's, if the matrix is wide and far from singular: many times quicker than a pseudo-inverse."""
    if len(scaled) <= PANEL:
        return None
    factor, failed = _lapack("dpotrf", scaled.T)
    return factor if not failed and np.diag(factor).min() > REGULAR_ABOVE else None  # LAPACK may let a NaN through


def _lapack(routine: str, *arrays: Floats) -> tuple[Floats, int]:
    """SciPy has a BLAS of its own, which must be held to one thread too."""
    with reproducible_learning("scipy.linalg"):
        from scipy.linalg import lapack

        answer: tuple[Floats, int] = getattr(lapack, routine)(*arrays)
    return answer


def inverse(gram: Floats, used: Flags | None = None) -> Floats:
    """A generalised inverse over the used columns, with zeros for the others."""
    chosen = (slice(None), slice(None)) if used is None or used.all() else np.ix_(used, used)
    scaled, scale = _unit_diagonal(gram[chosen])
    if (factor := _wide_factor(scaled)) is None:
        inverted = np.linalg.pinv(scaled, rcond=1e-14, hermitian=True)
    else:
        inverted = _lapack("dpotri", factor)[0]  # the upper triangle
        inverted += np.triu(inverted, 1).T
    result = np.zeros_like(gram)
    result[chosen] = inverted * scale * scale[:, None]
    return result


def solve(gram: Floats, moments: Floats, used: Flags) -> Floats:
    """That inverse times the moments."""
    if len(gram) > PANEL:
        scaled, scale = _unit_diagonal(gram if used.all() else gram[np.ix_(used, used)])
        if (factor := _wide_factor(scaled)) is not None:
            solution = np.zeros(used.size)
            solution[used] = scale * _lapack("dpotrs", factor, scale * moments[used])[0]
            return solution
    return inverse(gram, used) @ moments


def null_directions(gram: Floats, used: Flags) -> Floats:
    """For each redundant column, coefficients whose combination is zero on every unit."""
    if used.all():
        return np.zeros((0, used.size))
    directions: Floats = -gram[~used] @ inverse(gram, used)
    directions[:, ~used] = np.eye(len(directions))
    return directions
