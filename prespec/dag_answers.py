"""The answers of `prespec dag` about an effect. Each function fills its keys of the JSON and says the same in words."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any, TypeVar

from designer.graph.findings import Findings
from designer.graph.formulas import MOST_SYMBOLS, Equation
from designer.graph.listing import Listing
from designer.graph.notation import LATEX, MATHML, TEXT
from designer.graph.selection import recover_conditional
from designer.graph.verdict import Verdict, paths_closed
from prespec.console import Console
from prespec_core.wording import join

Item = TypeVar("Item")

MOST_SHOWN = 12
METHODS = {"adjustment": "By adjustment", "front_door": "By the front door", "id": "By the ID algorithm"}
EFFECT_KEYS = (
    *("identifiable", "formula", "formula_latex", "formulas", "hedge", "valid_set", "paths_closed", "minimal_sets"),
    *("optimal_set", "adjusted_is_valid", "adjusted_faults", "open_paths", "front_door_sets", "instruments"),
    *("instrument_conditions", "selection", "roles"),
)


def braced(members: list[str]) -> str:
    return "{" + ", ".join(members) + "}" if members else "the empty set"


def written(equation: Equation) -> dict[str, Any]:
    notations = {"text": TEXT, "latex": LATEX, "mathml": MATHML}
    return {key: one.write(equation) for key, one in notations.items()} | {"any_value_of": equation.arbitrary}


def say_equation(console: Console, lead: str, equation: Equation, latex: bool) -> None:
    console.say(f"{lead}: {(LATEX if latex else TEXT).write(equation)}")
    if equation.arbitrary:
        console.say(f"  Any value of {join(equation.arbitrary)} gives the same result.")


def say_listing(console: Console, key: str, title: str, listing: Listing[Item], words: Callable[[Item], str]) -> None:
    items = listing.items
    console.say()
    console.say(f"{title}: {len(items) or ('none' if listing.complete else 'none found')}", bold=True)
    for item in items[:MOST_SHOWN]:
        console.say(f"  {words(item)}")
    if len(items) > MOST_SHOWN:
        console.say(f"  and {len(items) - MOST_SHOWN:,} more, which --json lists")
    if not listing.complete:
        message = f"The search stopped at its cap with {len(items):,} found. Raise --limit to look for more."
        console.answer["capped"][key] = message
        console.say(f"  {message}")


def answer_identification(console: Console, found: Findings, latex: bool) -> None:
    effect, formulas = found.effect, found.formulas
    first = next(iter(formulas.values()), None)
    # Under selection the ID algorithm's formula is wrong for the data at hand without the line that recovers it.
    shown = [one for one in (first, found.recovered_joint if first is formulas.get("id") else None) if one and first]
    hedge = None if found.identifiable else found.algorithm.hedge
    console.answer |= {
        "identifiable": found.identifiable,
        "formula": ", where ".join(map(TEXT.write, shown)) or None,
        "formula_latex": r", \text{ where } ".join(map(LATEX.write, shown)) or None,
        "formulas": {method: written(equation) for method, equation in formulas.items()},
        "hedge": hedge and asdict(hedge),
    }
    verdict = {True: "is identifiable", False: "is not identifiable", None: "was not identified"}[found.identifiable]
    console.say(f"The effect of {join(effect.treatments)} on {join(effect.outcomes)} {verdict}.", bold=True)
    for method, equation in formulas.items():
        if equation is first or (method != "id" and equation != first):
            say_equation(console, METHODS[method], equation, latex)
    if found.recovered_joint and "id" in formulas:
        console.answer["formulas"]["id"]["where"] = written(found.recovered_joint)
        if first is formulas["id"]:
            say_equation(
                console, "Its probabilities are the population's, and follow from", found.recovered_joint, latex
            )
    if found.do_calculus_applies and "id" not in formulas:
        message = f"The ID algorithm's formula has more than {MOST_SYMBOLS:,} symbols, so it is not written out."
        console.answer["capped"]["formula"] = message
        console.say(message)
    if hedge:
        console.say(
            f"The sets {braced(hedge.outer)} and {braced(hedge.inner)} form a hedge: unmeasured causes tie each "
            "together, all of the first lead to the second, and only the first holds a treatment. So two models "
            "can agree on all that is observed and differ in the effect."
        )
    elif found.identifiable is False:
        console.say("Selection depends on the outcome with nothing measured in between, and no adjustment undoes that.")
    elif found.identifiable is None:
        console.say("Without selection it would be. Neither adjustment nor reweighting undoes this selection.")


def answer_valid_set(console: Console, found: Findings) -> None:
    console.answer["valid_set"] = valid = found.valid_set
    console.say("No set of measured variables is valid." if valid is None else f"A valid set: {braced(valid)}.")


def answer_adjustment(console: Console, found: Findings) -> None:
    effect, valid = found.effect, found.valid_set
    optimal, closed = effect.optimal_set(), paths_closed(effect, valid or [])
    console.answer |= {
        "minimal_sets": found.minimal_sets.items,
        "optimal_set": optimal,
        "paths_closed": {member: str(path) for member, path in closed.items},
    }
    say_listing(console, "minimal_sets", "Minimal adjustment sets", found.minimal_sets, braced)
    answer_valid_set(console, found)
    for member, path in closed.items:
        console.say(f"  Without {member}, the path {path} would be open.")
    if not closed.complete:
        console.answer["capped"]["paths_closed"] = message = f"Only the first {len(closed.items)} are explained."
        console.say(f"  {message}")
    if optimal is not None:
        console.say(f"The optimal set, of least variance, is {braced(optimal)}.")
    elif valid is not None:
        console.say(
            "No optimal set is named: the direct causes of the outcome and the mediators are not a valid, measured set."
        )


def answer_own_set(console: Console, members: list[str], verdict: Verdict) -> None:
    console.answer |= {
        "adjusted_is_valid": not verdict.faults,
        "adjusted_faults": verdict.faults,
        "open_paths": [str(path) for path in verdict.open_paths.items],
    }
    console.say()
    subject = f"Your set, {braced(members)}," if members else "Adjusting for nothing"
    console.say(f"{subject} is {'not valid' if verdict.faults else 'valid'}.", bold=True)
    for fault in verdict.faults:
        console.say(f"  {fault}")
    if not verdict.open_paths.complete:
        message = f"More paths may be open than the {len(verdict.open_paths.items)} that --json lists and --svg marks."
        console.answer["capped"]["open_paths"] = message
        console.say(f"  {message}")


def answer_other_strategies(console: Console, found: Findings) -> None:
    doors, instruments = found.front_door_sets, found.instruments
    if doors is None or instruments is None:
        console.say()
        console.say(
            "Front-door sets and instruments are sought only for one treatment and one outcome, without selection."
        )
        return
    console.answer |= {
        "front_door_sets": doors.items,
        "instruments": [one.name for one in instruments.items],
        "instrument_conditions": dict(instruments.items),
    }
    say_listing(console, "front_door_sets", "Front-door sets", doors, braced)
    say_listing(console, "instruments", "Instruments", instruments, str)
    if instruments.items and not found.identifiable:
        console.say("  An instrument needs one more assumption, such as that it moves everyone's treatment one way.")


def answer_selection(console: Console, found: Findings, latex: bool) -> None:
    effect = found.effect
    outside, equation = recover_conditional(effect) or (None, None)
    console.answer["selection"] = {
        "recoverable_alone": outside == [],
        "recoverable_with_outside_sample": outside is not None,
        "outside_variables": outside and [*effect.treatments, *outside],
        "formula": equation and written(equation),
        "selection_backdoor": found.valid_set is not None,
    }
    target = f"P({', '.join(effect.outcomes)} | {', '.join(effect.treatments)})"
    console.say()
    console.say(f"Selection by {join(effect.selected)}", bold=True)
    if equation is None:
        console.say(f"{target} cannot be recovered, alone or with an outside sample that lacks the outcome.")
    else:
        source = f"with an outside sample of {join([*effect.treatments, *outside])}" if outside else "from these data"
        say_equation(console, f"{target} can be recovered {source}", equation, latex)
    if found.valid_set:
        console.say(f"The selection-backdoor adjustment needs an unbiased outside sample of {join(found.valid_set)}.")


def answer_roles(console: Console, found: Findings) -> None:
    latent = found.effect.dag.marked("latent")
    console.answer["roles"] = {
        node: {"role": role.name, "reason": role.reason, "latent": node in latent} for node, role in found.roles.items()
    }
    alike: dict[str, list[str]] = {}
    for node, role in found.roles.items():
        alike.setdefault(str(role), []).append(node + " (latent)" * (node in latent))
    console.say()
    console.say("Roles", bold=True)
    for sentence, nodes in sorted(alike.items()):
        console.say(f"  {join(nodes)}. {sentence[0].upper()}{sentence[1:]}.")
