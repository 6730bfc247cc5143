"""Rehearses the current version's plan on its design, and records what came of it."""

from analyzer.rehearsal import Rehearsal, rehearse
from prespec_core.errors import InputError, Refusal
from studies.record.events import Rehearsed
from studies.steps.designing import design_study
from studies.study import Study


def rehearse_study(study: Study, runs: int | None) -> Rehearsal:
    design_study(study)
    version = study.current
    protocol = version.protocol
    if version.rehearsed and runs in (None, version.rehearsed.event.rehearsal.runs):
        return version.rehearsed.event.rehearsal
    with study.attempting("rehearse", (Refusal, InputError)):
        if version.unlocked:
            raise Refusal("The outcomes are open, so a rehearsal can no longer inform this plan. Amend it first.")
        rehearsal = rehearse(
            study.frozen_design(version), protocol.trial.outcomes, protocol.analyses, protocol.seed, runs
        )
    study.record([Rehearsed(rehearsal=rehearsal)])
    return rehearsal
