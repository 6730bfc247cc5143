"""What a front-door analysis found on its way. It holds no unit's data."""

from pydantic import BaseModel


class MediatorSpread(BaseModel):
    """A mediator in each arm, the control first."""

    labels: list[str]  # its levels, or bands of a quantity
    counts: list[list[int]]
    means: list[float] | None = None  # of a quantity


class FrontDoorFindings(BaseModel):
    mediators: dict[str, MediatorSpread]
    means: dict[str, list[float]]  # the arm that units were in -> their mean under control, and under treatment
