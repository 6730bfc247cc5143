"""The ways to make the arms comparable. A method is one file, and one member of this union."""

from typing import Annotated

from pydantic import Field

from designer.adjustment.cbps import Cbps
from designer.adjustment.entropy_balancing import EntropyBalancing
from designer.adjustment.matching import AnyMatching
from designer.adjustment.stratification import Stratification
from designer.adjustment.unadjusted import Unadjusted
from designer.adjustment.weighting import Weighting
from prespec_core.settings import defaulting

AnyAdjustment = Weighting | EntropyBalancing | Cbps | AnyMatching | Stratification | Unadjusted
Adjust = Annotated[AnyAdjustment, Field(discriminator="method"), defaulting("method", "weighting")]
