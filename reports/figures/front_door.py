"""A mediator's distribution in each arm."""

from collections.abc import Sequence

from markupsafe import Markup

from analyzer.front_door.findings import MediatorSpread
from reports.figures.plot import Rows, arm_mark, spanning


def mediator_plot(name: str, spread: MediatorSpread, arms: Sequence[str], width: float) -> Markup:
    control, treated = shares = [[100 * number / sum(counts) for number in counts] for counts in spread.counts]
    most = max(range(len(control)), key=lambda place: abs(treated[place] - control[place]))
    rows = Rows(
        f"The arms differ most at {name} {spread.labels[most]}: {treated[most]:.0f}% under “{arms[1]}”, and "
        f"{control[most]:.0f}% under “{arms[0]}”.",
        width,
        spread.labels,
        spanning([0, *control, *treated]),
        "Share of the arm, %",
        [(arm_mark(arm), arms[arm]) for arm in (1, 0)],
    )
    for arm in (1, 0):
        for place, share in enumerate(shares[arm]):
            arm_mark(arm)(rows, rows.x(share), rows.y(place))
    return rows.svg()
