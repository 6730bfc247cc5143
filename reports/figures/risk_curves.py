"""Each arm's cumulative risk, with its band."""

from collections.abc import Sequence

from markupsafe import Markup

from analyzer.survival.curves import Curves
from prespec_core.wording import join
from reports.figures.plot import Plot, arm_pen, spanning, stroke
from reports.sentences import arm_order


def risk_curves(curves: Curves, arms: Sequence[str], across: str, horizons: Sequence[float], width: float) -> Markup:
    order, times = arm_order(len(arms)), curves.times
    ends = join(f"{curves.arms[arm].risk[-1]:.1%} under “{arms[arm]}”" for arm in order)
    plot = Plot(
        f"The cumulative risk in each arm. By time {times[-1]:,.10g} it is {ends}.",
        width,
        spanning(times, 0),
        spanning([0, min(105 * max(max(arm.upper) for arm in curves.arms), 100) or 100], 0),
        across,
        "Cumulative risk, %",
        [(stroke(*arm_pen(arm)), arms[arm]) for arm in order],
    )
    for code, arm in enumerate(curves.arms):
        risk, lower, upper = ([100 * one for one in some] for some in (arm.risk, arm.lower, arm.upper))
        plot.band(times, lower, upper, arm_pen(code)[0])
        plot.curve(zip(times, risk, strict=True), *arm_pen(code))
    for horizon in horizons:
        plot.mark(horizon, "" if horizons[1:] else "Horizon")
    return plot.svg()
