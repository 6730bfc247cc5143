"""What the chapters are written from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from designer.summary import DesignSummary
from reports.masking import Mask
from reports.sentences import arm_names, arm_order, population_in_words
from studies.protocol.model import Protocol
from studies.record.history import History, Version

BY_ADJUSTMENT = ("backdoor", "randomized")  # the strategies whose effect the adjustment formula gives
# What an amendment can change and leave the design's chapters as they were.
_BESIDE_THE_DESIGN = {"title", "assumptions", "analyses", "manuscript"}


@dataclass(frozen=True)
class Subject:
    history: History
    version: Version
    mask: Mask

    @classmethod
    def of(cls, history: History, mask: Mask) -> "Subject":
        """The first answer always leads, so that no amendment can take its place."""
        return cls(history, next((one for one in history.versions if one.analyzed), history.current), mask)

    def at(self, version: Version) -> "Subject":
        return replace(self, version=version)

    @cached_property
    def protocol(self) -> Protocol:
        return self.version.protocol

    @cached_property
    def latest(self) -> Protocol:
        """The authors' own words are taken from here."""
        return self.history.current.protocol

    @property
    def summary(self) -> DesignSummary | None:
        return self.version.designed.event.summary if self.version.designed else None

    @property
    def analyzed(self) -> list[Version]:
        return [one for one in self.history.versions if one.analyzed]

    @property
    def amended(self) -> list[Version]:
        return [one for one in self.history.versions if one.recorded.event.amendment]

    @cached_property
    def with_news(self) -> list[Version]:
        """The analysed versions, without those that only ran the last one's plan again."""
        found: list[Version] = []
        for one in self.analyzed:
            assert one.analyzed
            earlier = found[-1].analyzed if found else None
            if not (earlier and earlier.event == one.analyzed.event):
                found.append(one)
        return found

    def differs_in_design(self, other: Version) -> bool:
        changed = set(other.protocol.sections_changed_from(self.protocol))
        return other.registration is not self.version.registration or not changed <= _BESIDE_THE_DESIGN

    @cached_property
    def redesigned(self) -> Version | None:
        """The latest later version whose design is another one."""
        later = reversed(self.history.versions[self.version.number :])
        return next((one for one in later if one.designed and self.differs_in_design(one)), None)

    @cached_property
    def arms(self) -> list[str]:
        """The control's first. Where a design's arms are not the treatment's, they keep the design's names."""
        treatment = self.protocol.trial.treatment
        recorded = tuple(arm.name for arm in self.summary.arms) if self.summary else treatment.arms
        if treatment.kind != "continuous" and recorded in (treatment.arms, ("control", "treated")):
            return arm_names(self.protocol)
        return list(recorded) if self.summary and recorded[1:] else ["All units"]

    @property
    def compares_treated_with_controls(self) -> bool:
        return len(self.arms) == 2 and self.arms == arm_names(self.protocol)

    @property
    def order(self) -> list[int]:
        """Of the arms, as they are shown."""
        return arm_order(len(self.arms))

    @cached_property
    def arm_headings(self) -> list[str]:
        """In that order."""
        return ["Treated", "Control"] if self.compares_treated_with_controls else [self.arms[arm] for arm in self.order]

    @property
    def arms_note(self) -> str:
        named = self.compares_treated_with_controls
        return f"Treated is “{self.arms[1]}”, and control is “{self.arms[0]}”. " if named else ""

    @property
    def rests_on_balance(self) -> bool:
        return self.protocol.design.strategy in BY_ADJUSTMENT

    @property
    def estimands(self) -> list[str]:
        """The primary analysis's first. An instrument's own effect is an ITT, whatever the study's estimand is."""
        own = self.protocol.trial.estimand
        return list(dict.fromkeys("ITT" if one.estimator == "itt" else own for one in self.protocol.analyses))

    def population(self, estimands: Sequence[str] = ()) -> str:
        """Whom the estimates describe, or those of these estimands."""
        assert self.summary
        return self.mask.prose(population_in_words(self.summary, estimands or self.estimands))

    @property
    def adjusts(self) -> bool:
        """Whether there is an 'after' to set beside the 'before'."""
        plan = self.version.brief.plan
        return plan.adjustment.method != "none" or plan.trim.rule != "none"
