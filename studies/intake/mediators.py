"""Checks that a front door's mediators are valid. No message here says more about them than that."""

from analyzer.front_door.mediators import kind_of, rows_by_name
from designer.strategies.front_door import FrontDoor
from studies.intake.splitting import Intake
from studies.protocol.roles import Roles


def check_mediators(intake: Intake, roles: Roles) -> None:
    plan, outcome = roles.protocol.design, roles.protocol.trial.outcomes[0]
    if not isinstance(plan, FrontDoor):
        return
    for name, values in rows_by_name(plan, outcome, intake.outcomes[outcome.column]).items():
        kind_of(name, plan.mediators[name], values)
