"""How a study compares with the outside sample. It holds no unit's data."""

from pydantic import BaseModel


class Likeness(BaseModel):
    """A numeric column or a level. Differences are from the outside sample, in its standard deviations."""

    outside: float
    study: float
    weighted_arms: list[float]  # the control first
    is_share: bool
    smd_before: float
    smd_after: float  # of all arms together
    smd_by_arm: list[float]


class Lack(BaseModel):
    """A part of the outside sample that the study has no unit in."""

    what: str
    units: int
    fails: bool  # a thin tail is there by chance, and does not
    left_out: bool = False


class PopulationFindings(BaseModel):
    rows: int  # in the file
    ineligible: int
    incomplete: int
    used: int
    unchecked: list[str]  # criteria that need columns which the outside sample lacks
    balance: dict[str, Likeness]
    lacks: list[Lack]
    ess: float  # of the whole study, under the odds alone
    largest_odds: float  # their mean is 1
    weightless: int  # the study's units that are like nobody in the outside sample
