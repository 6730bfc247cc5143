"""The `manuscript` section of a protocol: what only the authors can write."""

from prespec_core.settings import Settings, Text


class TargetTrial(Settings):
    """The trial that the authors would have run, where it differs from what the report infers from `trial`."""

    eligibility: Text | None = None
    strategies: Text | None = None
    assignment: Text | None = None
    follow_up: Text | None = None
    outcomes: Text | None = None
    contrast: Text | None = None
    analysis: Text | None = None


class Manuscript(Settings):
    authors: Text | None = None
    background: Text | None = None
    question: Text | None = None
    rationale: Text | None = None  # why a trial is emulated, and not run
    data_sources: Text | None = None
    target_trial: TargetTrial = TargetTrial()
    interpretation: Text | None = None
    limitations: Text | None = None
    ethics: Text | None = None
    registration: Text | None = None
    data_access: Text | None = None
    funding: Text | None = None
    competing_interests: Text | None = None
