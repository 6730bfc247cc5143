"""A learner's conditional effects, a row a unit. They are never stored, so they are learned again from the store."""

import polars as pl

from analyzer.estimators.effect_learner import EffectLearner
from analyzer.sample import Sample
from prespec_core.arrays import guarded_arithmetic
from prespec_core.errors import InputError, Refusal
from prespec_core.native_threads import reproducible_arithmetic
from prespec_core.progress import announce
from prespec_core.wording import did_you_mean, names
from studies.study import Study


def effects_frame(study: Study, name: str) -> pl.DataFrame:
    """`id` and `effect` for every eligible unit. One that the design dropped has no effect."""
    version = study.current
    protocol = version.protocol
    learners = {one.name: one for one in protocol.analyses if isinstance(one, EffectLearner)}
    if name not in learners:
        fix = " Add one to the plan, such as `estimator: dr_learner`."
        offer = did_you_mean(name, learners) or (f" Choose {names(learners, 'or')}." if learners else fix)
        raise InputError(f"The study `{study.name}` has no analysis `{name}` that learns conditional effects.{offer}")
    if not version.analyzed:
        raise Refusal(f"Effects are learned from the outcomes. Run `prespec analyze {study.name}` first.")
    if error := version.analyzed.event.results[name].error:
        raise Refusal(f"The analysis `{name}` failed, so it has no effects. {error}")
    frozen, outcome = study.frozen_design(version), protocol.outcome(learners[name].outcome)
    sample = Sample(frozen, outcome, study.outcomes(version)[outcome.column])
    announce(f"Learning the effects of {name} again")
    with reproducible_arithmetic(), guarded_arithmetic():
        effects = frozen.among_eligible(learners[name].unit_effects(sample))
    return pl.DataFrame(
        {"id": study.units(version).ids.cast(pl.String), "effect": pl.Series(effects, nan_to_null=True)}
    )
