"""In a sentence or two, how a front door or an outside sample identifies the effect."""

from designer.identification import Identification
from prespec_core.wording import join


def front_door_sentence(identification: Identification) -> str:
    door, covariates = join(identification.mediators), join(identification.adjustment_set, most=40)
    opening = (
        "The protocol has no graph, so one was assumed:" if identification.graph_assumed else "In the declared graph,"
    )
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
