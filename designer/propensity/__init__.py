"""Models of the propensity score. A model is one file, and one member of this union."""

from typing import Annotated

from pydantic import Field

from designer.propensity.known import Known
from designer.propensity.logistic import Logistic
from prespec_core.settings import defaulting

AnyPropensity = Logistic | Known
Propensity = Annotated[AnyPropensity, Field(discriminator="model"), defaulting("model", "logistic")]
