"""The ways to identify an effect. Each is one file, and one member of this union."""

from typing import Annotated

from pydantic import Field

from designer.strategies.backdoor import Backdoor
from designer.strategies.differences import DifferenceInDifferences
from designer.strategies.discontinuity import Discontinuity
from designer.strategies.front_door import FrontDoor
from designer.strategies.instrument import Instrument
from designer.strategies.randomized import Randomized
from prespec_core.settings import defaulting

AnyStrategy = Backdoor | Randomized | Instrument | Discontinuity | FrontDoor | DifferenceInDifferences


Strategy = Annotated[AnyStrategy, Field(discriminator="strategy"), defaulting("strategy", "backdoor")]
