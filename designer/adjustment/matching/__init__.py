"""The adjustments that match units."""

from designer.adjustment.matching.exact import Exact
from designer.adjustment.matching.nearest import Nearest

AnyMatching = Nearest | Exact
