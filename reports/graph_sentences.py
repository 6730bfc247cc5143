"""What the graph says of a study, in words that the report and the terminal share."""

from typing import TYPE_CHECKING

from designer.identification import Identification
from prespec_core.wording import count, join
from reports.identified_by import front_door_sentence, local_sentence, population_sentence

if TYPE_CHECKING:
    from designer.graph_evidence import GraphEvidence


def identification_sentence(identification: Identification) -> str:
    if identification.mediators:
        return front_door_sentence(identification)
    if identification.outside:
        return population_sentence(identification)
    if identification.strategy == "randomized":
        return "Treatment was assigned at random, so the effect is identified without adjustment."
    if identification.strategy in ("instrument", "discontinuity"):
        return local_sentence(identification)
    adjusted = join(identification.adjustment_set, most=40)
    if identification.strategy == "difference_in_differences":
        graph = "The protocol has no graph, so one was assumed. " * identification.graph_assumed
        return (
            f"{graph}Whatever confounds the treatment{f', beyond {adjusted},' if adjusted else ''} is taken to have "
            "the same effect on the outcome in every period, so that it cancels in the change."
        )
    if identification.graph_assumed:
        if not adjusted:
            return "The protocol has no graph and no covariates, so it assumes that nothing confounds the treatment."
        return (
            "The protocol has no graph, so one was assumed: every covariate causes the treatment and the outcomes, "
            f"and nothing else confounds them. The adjustment set is {adjusted}."
        )
    if not adjusted:
        return "In the declared graph no non-causal path is open, so the effect is identified without adjustment."
    return f"In the declared graph, adjusting for {adjusted} closes every non-causal path from treatment to outcome."


def evidence_sentences(evidence: "GraphEvidence") -> list[str]:
    """The verdict first, then what limits it."""
    tested, against = count(len(evidence.tests), "independence", "independencies"), len(evidence.contradicted)
    correction = f"at the {evidence.level:.0%} level, with Holm's correction"
    if not evidence.tests:
        sentences = ["The baseline data could not test the graph."]
    elif against:
        sentences = [
            f"The baseline data speak against the graph: they contradict {against:,} of the {tested} tested "
            f"({correction}).",
            "An arrow or a common cause is probably missing between the variables of each pair. Add it to the graph "
            "to see whether the adjustment set still holds.",
        ]
    else:
        sentences = [
            f"The baseline data agree with the graph: of {tested} tested, they contradict none ({correction}).",
            "That does not prove it, and says nothing of unmeasured confounding of the outcomes.",
        ]
    if not evidence.complete:
        sentences.append("The search stopped at its cap, so the graph may imply more than were tested.")
    if evidence.untestable:
        sentences.append(
            f"{count(evidence.untestable, 'independence', 'independencies')} could not be tested, "
            "for want of units or of variation."
        )
    if evidence.units_tested < evidence.units:
        sentences.append(f"The tests used a random {evidence.units_tested:,} of the {evidence.units:,} units.")
    return sentences
