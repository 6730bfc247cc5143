"""In a sentence or two, how an instrument, a cutoff, a front door or an outside sample identifies the effect."""

from designer.identification import Identification
from prespec_core.wording import join


def _opening(identification: Identification) -> str:
    return (
        "The protocol has no graph, so one was assumed:" if identification.graph_assumed else "In the declared graph,"
    )


def local_sentence(identification: Identification) -> str:
    adjusted = join(identification.adjustment_set, most=40)
    if identification.strategy == "instrument":
        claim = "each instrument is tied to the treatment, and to the outcomes only through it"
        claim += f", given {adjusted}" * bool(adjusted)
    else:
        claim = "the running variable causes the treatment, so a cutoff identifies the effect if nothing else jumps"
    return f"{_opening(identification)} {claim}. Unmeasured causes may confound the treatment."


def front_door_sentence(identification: Identification) -> str:
    door, covariates = join(identification.mediators), join(identification.adjustment_set, most=40)
    opening = _opening(identification)
    given = f"at fixed {covariates} " if covariates else ""
    return (
        f"{opening} the whole effect runs through {door}, and {given}nothing confounds that with the treatment, or "
        "with the outcomes within an arm. So the front-door formula identifies the effect."
    )


def population_sentence(identification: Identification) -> str:
    adjusted = join(identification.adjustment_set, most=40)
    within = f"In the declared graph, adjusting for {adjusted} closes every non-causal path to the outcomes."
    if identification.strategy == "randomized":
        within = "Treatment was assigned at random."
    elif identification.graph_assumed:
        within = f"The protocol has no graph, so it assumes that nothing but {adjusted} confounds the treatment."
    return (
        f"{within} An outside sample of {join(identification.outside, most=40)} carries the effect to its population."
    )
