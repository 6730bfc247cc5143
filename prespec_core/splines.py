"""Natural cubic splines that span the same functions as R's `ns(x, df)`."""

from dataclasses import dataclass

import numpy as np

from prespec_core.arrays import Floats


@dataclass(frozen=True)
class NaturalSpline:
    """Each basis function is 1 at one knot and 0 at the others, which keeps skewed data well conditioned."""

    knots: Floats
    bends: Floats  # each function's second derivative at each knot

    @classmethod
    def through_quantiles(cls, values: Floats, columns: int) -> "NaturalSpline":
        knots = np.unique(np.quantile(values, np.linspace(0, 1, columns + 1)))
        if knots.size == 1:
            knots = np.array([knots[0], knots[0] + max(1.0, abs(knots[0]))])
        gaps = np.diff(knots)
        slopes = np.diff(np.eye(knots.size), axis=0) / gaps[:, None]
        bends = np.zeros((knots.size, knots.size))
        if knots.size > 2:
            beside = np.diag(gaps[1:-1] / 6, 1)
            continuity = np.diag((gaps[:-1] + gaps[1:]) / 3) + beside + beside.T
            bends[1:-1] = np.linalg.solve(continuity, np.diff(slopes, axis=0))
        return cls(knots, bends.T)

    def basis(self, values: Floats) -> Floats:
        """A row a function. The first knot's is left out, since the intercept stands for it."""
        inside = np.clip(values, self.knots[0], self.knots[-1])
        left = np.clip(np.searchsorted(self.knots, inside) - 1, 0, self.knots.size - 2)
        gap = np.diff(self.knots)[left]
        share = (inside - self.knots[left]) / gap
        beyond = (values - inside) / gap  # past the end knots the spline goes straight on
        result = np.zeros((self.knots.size, values.size))
        for knot, near, outward in ((left, 1 - share, -beyond), (left + 1, share, beyond)):
            curve = near * near * near - near + (3 * near * near - 1) * outward
            result += self.bends[:, knot] * (curve * gap * gap / 6)
            result[knot, np.arange(values.size)] += near + outward
        return result[1:]
