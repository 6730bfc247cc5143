"""The conditions that a design must meet, or have waived, before it can be frozen."""

from collections.abc import Mapping
from typing import Literal

from pydantic import BaseModel, Field

from designer.balance import Balance
from designer.positivity import Violations
from prespec_core.settings import Settings, Text
from prespec_core.wording import join

GateName = Literal["max_smd", "positivity"]
DEFAULT_MAX_SMD = 0.1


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


class Gates(Settings):
    max_smd: float | None = Field(None, gt=0)
    waive: dict[GateName, Text] = Field(default_factory=dict)

    def judge(self, strategy: str, balance: Mapping[str, Balance], alone: Violations) -> dict[str, GateResult]:
        results: dict[GateName, GateResult] = {}
        if limit := self.max_smd or (DEFAULT_MAX_SMD if strategy == "backdoor" else None):
            results["max_smd"] = _balance_gate(balance, limit)
        results["positivity"] = _positivity_gate(alone)
        return {
            name: result if result.passed else result.model_copy(update={"waived": self.waive.get(name)})
            for name, result in results.items()
        }


def largest_smd(balance: Mapping[str, Balance]) -> float:
    return max((abs(row.smd_after) for row in balance.values()), default=0.0)


def _balance_gate(balance: Mapping[str, Balance], limit: float) -> GateResult:
    over = {name: abs(row.smd_after) for name, row in balance.items() if not abs(row.smd_after) <= limit}
    if not over:
        return GateResult(value=largest_smd(balance), limit=limit, passed=True)
    worst = join((f"`{name}` ({over[name]:.3f})" for name in sorted(over, key=lambda name: -over[name])), most=6)
    return GateResult(
        value=largest_smd(balance),
        limit=limit,
        passed=False,
        finding=f"The standardised difference exceeds {limit:g} for {worst}.",
        remedy="Add terms to the propensity model, trim, or adjust in another way.",
    )


def _positivity_gate(alone: Violations) -> GateResult:
    if not alone.units:
        return GateResult(value=0, limit=0, passed=True)
    return GateResult(
        value=alone.units,
        limit=0,
        passed=False,
        finding=f"Some units have no counterpart in the other arm: {join(alone.causes, most=6)}.",
        remedy="Exclude them under `trial.eligibility`, merge rare levels, trim, or choose another estimand.",
    )
