"""Normal equations that may be singular."""

import numpy as np

from prespec_core.arrays import Flags, Floats

# A column is redundant when earlier ones leave less than this share of its sum of squares.
REDUNDANT_BELOW = 1e-11


def _unit_diagonal(gram: Floats) -> tuple[Floats, Floats]:
    diagonal = np.diag(gram)
    scale = 1 / np.sqrt(np.where(diagonal > 0, diagonal, 1))
    return gram * scale * scale[:, None], scale


def independent_columns(gram: Floats) -> Flags:
    """Cholesky's factorisation, skipping each column that the earlier ones already span."""
    scaled, _ = _unit_diagonal(gram)
    factor = np.zeros_like(scaled)
    for column in range(len(scaled)):
        rest = scaled[column:, column] - factor[column:, :column] @ factor[column, :column]
        if rest[0] > REDUNDANT_BELOW:
            factor[column:, column] = rest / np.sqrt(rest[0])
    return np.diag(factor) > 0


def inverse(gram: Floats, used: Flags | None = None) -> Floats:
    """A generalised inverse over the used columns, with zeros for the others."""
    chosen = np.ix_(used, used) if used is not None else (slice(None), slice(None))
    scaled, scale = _unit_diagonal(gram[chosen])
    result = np.zeros_like(gram)
    result[chosen] = np.linalg.pinv(scaled, rcond=1e-14, hermitian=True) * scale * scale[:, None]
    return result


def null_directions(gram: Floats, used: Flags) -> Floats:
    """For each redundant column, coefficients whose combination is zero on every unit."""
    directions: Floats = -gram[~used] @ inverse(gram, used)
    directions[:, ~used] = np.eye(len(directions))
    return directions
