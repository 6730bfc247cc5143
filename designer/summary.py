"""All that is reported of a design. It holds no unit's data."""

from pydantic import BaseModel

from designer.cutoff.findings import CutoffFindings
from designer.diagnostics.balance import Balance
from designer.diagnostics.compliance import InstrumentFindings
from designer.diagnostics.groups import GroupBalance
from designer.diagnostics.histograms import Histogram
from designer.diagnostics.overlap import Overlap
from designer.diagnostics.shapes import Product
from designer.panel.findings import PanelFindings
from designer.population.findings import PopulationFindings


class GateResult(BaseModel):
    value: float | None = None  # None where it could not be computed, which fails the gate
    limit: float
    passed: bool
    waived: str | None = None
    finding: str | None = None  # for a gate that failed: what is at fault
    remedy: str | None = None

    @property
    def blocks(self) -> bool:
        return not self.passed and self.waived is None


class Arm(BaseModel):
    name: str
    eligible: int
    kept: int
    ess: float


class Dropped(BaseModel):
    reason: str
    by_arm: list[int]


class DesignSummary(BaseModel):
    eligible: int
    arms: list[Arm]  # the control first; a dose has one, which holds everyone
    max_smd: float
    max_weight: float
    population: str  # whom the estimates will describe
    population_dropped: float  # the share of the estimand's population
    population_shift: float  # the largest of the balance rows' shifts
    dropped: list[Dropped]
    balance: dict[str, Balance]
    gates: dict[str, GateResult] = {}
    missing: dict[str, int] = {}
    redundant_columns: list[str] = []
    notes: list[str] = []
    clipped: int | None = None
    trim_bounds: tuple[float, float] | None = None
    sets: int | None = None
    total_distance: float | None = None
    caliper_width: float | None = None
    overlap: Overlap | None = None
    weights: Histogram | None = None
    distributions: dict[str, Histogram] = {}
    equipoise: float | None = None
    without_counterpart: list[str] = []
    products: list[Product] = []
    shapes_sampled: bool = False  # distances and products come from a sample of a large arm
    strata: dict[str, GroupBalance] = {}
    subgroups: dict[str, dict[str, GroupBalance]] = {}
    first_stage_f: float | None = None
    instruments: dict[str, InstrumentFindings] | None = None
    cutoff: CutoffFindings | None = None
    outside: PopulationFindings | None = None
    crossing_ess: dict[str, float] = {}  # a front door's arms, each weighted to the other's covariates
    panel: PanelFindings | None = None

    @property
    def blocking_gates(self) -> dict[str, GateResult]:
        return {name: gate for name, gate in self.gates.items() if gate.blocks}

    @property
    def kept(self) -> int:
        return sum(arm.kept for arm in self.arms)

    @property
    def error_per_spread(self) -> float:
        """The standard error of the least precise contrast, for an outcome with a standard deviation of 1."""
        control, *others = (1 / arm.ess for arm in self.arms)
        return float((control + max(others, default=0)) ** 0.5)
