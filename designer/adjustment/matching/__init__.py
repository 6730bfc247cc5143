"""The adjustments that match units."""

from designer.adjustment.matching.coarsened_exact import CoarsenedExact
from designer.adjustment.matching.exact import Exact
from designer.adjustment.matching.full import Full
from designer.adjustment.matching.nearest import Nearest
from designer.adjustment.matching.optimal import Optimal

AnyMatching = Nearest | Optimal | Full | Exact | CoarsenedExact
