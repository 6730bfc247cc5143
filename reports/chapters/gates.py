"""What each gate asks of the design, and how the design fared."""

from reports.blocks import Alarm, Table
from reports.masking import WITHHELD
from reports.numbers import fixed, with_rough_edges
from reports.subject import Subject

_JUDGES = {
    "max_smd": "largest standardised difference",
    "positivity": "number of units with no counterpart",
    "min_ess": "smallest effective size of an arm",
    "max_variance_ratio": "largest ratio of variances",
    "max_ks": "largest Kolmogorov-Smirnov distance",
    "min_equipoise": "share of units in equipoise",
    "max_dropped": "share of the population dropped",
    "max_mde": "smallest detectable effect",
    "min_f": "first-stage F statistic",
    "min_density_p": "p-value of a jump in the density at the cutoff",
    "min_continuity_p": "p-value of a jump in the covariates at the cutoff",
    "min_trend_p": "p-value of unequal earlier trends",
    "max_population_smd": "largest standardised difference from the outside sample",
    "max_ease": "expected absolute systematic error",
}


def judged_by(name: str, subject: Subject) -> str:
    if name == "max_smd" and subject.protocol.trial.treatment.kind == "continuous":
        return "largest correlation with the dose"
    return _JUDGES.get(name, f"value of `{name}`")


def population_size(subject: Subject) -> int:
    assert subject.summary
    focal = subject.protocol.trial.estimand.focal_arm
    return subject.summary.eligible if focal is None else subject.summary.arms[focal].eligible


def gate_value(name: str, subject: Subject) -> str:
    assert subject.summary
    value, mask = subject.version.gates[name].value, subject.mask
    if value is None:
        return "not computed"
    if name in ("positivity", "min_ess"):
        return mask.count(value)
    if mask and name in ("min_equipoise", "max_dropped"):
        of = population_size(subject) if name == "max_dropped" else subject.summary.eligible
        return WITHHELD if mask.hides_share(value, of) else f"{mask.rounded(value * of) / mask.rounded(of):.2g}"
    return f"{round(value, 6):.3g}" if value < 100 else fixed(value, 0)


def gate_finding(name: str, subject: Subject) -> str:
    """A recorded finding names rare levels and exact shares, so a mask leaves it out."""
    assert subject.summary
    gate = subject.version.gates[name]
    if subject.mask:
        return f"The {judged_by(name, subject)} is {gate_value(name, subject)}, against a limit of {gate.limit:g}."
    return with_rough_edges(gate.finding or "")


def gates_table(subject: Subject) -> Table:
    assert subject.summary
    rows = [
        [
            f"`{name}`",
            (words := judged_by(name, subject))[0].upper() + words[1:],
            gate_value(name, subject),
            f"{gate.limit:g}",
            "Passed" if gate.passed else Alarm("Failed, and waived" if gate.waived else "Failed"),
        ]
        for name, gate in subject.version.gates.items()
    ]
    caption = "The gates. The outcomes open only if the design passes each, or the authors waive it with a reason."
    return Table(caption, ("Gate", "What it judges", "Value", "Limit", "Verdict"), rows, labels=2)
