"""Whether the graph lets instruments, or a cutoff, identify an effect, and with which covariates."""

from collections.abc import Collection, Sequence

from designer.graph.criterion import Criterion
from designer.graph.dag import Dag, unused_name
from designer.graph.eligibility import with_eligibility
from designer.graph.separation import Path, connected, open_path
from designer.graph.separators import Separators
from designer.identification import STUDY_THE_SELECTED, Identification, Question
from prespec_core.errors import InputError, Refusal
from prespec_core.wording import did_you_mean, names


def assumed_local_graph(question: Question, movers: Sequence[str], *, reach_outcomes: bool) -> Dag:
    """`movers` are the instruments, or the running variable, which may also act on the outcomes."""
    treatment, outcomes = question.treatment, list(question.outcomes)
    covariates = [name for name in question.covariates if name not in movers]
    used = [*movers, *covariates, *(name for columns in question.restrictions.values() for name in columns)]
    # What is computed from the treatment or a mover follows from it, whatever role the protocol gives it.
    computed = [
        (source, name)
        for name in used
        for source in (treatment, *movers)
        if source in question.derived.get(name, ()) and name != treatment
    ]
    covariates = [name for name in covariates if all(name != later for _, later in computed)]
    hidden = unused_name("unmeasured", {treatment, *outcomes, *used})
    edges = [
        *((mover, effect) for mover in movers for effect in [treatment, *outcomes * reach_outcomes]),
        *((treatment, outcome) for outcome in outcomes),
        *((name, effect) for name in covariates for effect in (*movers, treatment, *outcomes)),
        *((hidden, effect) for effect in (treatment, *outcomes)),
        *computed,
    ]
    return Dag((), ()).with_edges(edges).with_marks(latent=[hidden])


class _Setting:
    """What both strategies ask of the graph: that the movers and the sample come before the treatment."""

    def __init__(self, question: Question, movers: Sequence[str], role: str, *, reach_outcomes: bool) -> None:
        self.question, self.movers, treatment = question, movers, question.treatment
        if treatment in movers:
            raise InputError(f"`{treatment}` is the treatment, so it cannot be the {role} too. Name another column.")
        if computed := [name for name in movers if treatment in question.derived.get(name, ())]:
            raise Refusal(f"`{computed[0]}` is derived from the treatment `{treatment}`, so it is no {role}.")
        declared = question.dag or assumed_local_graph(question, movers, reach_outcomes=reach_outcomes)
        for name in movers:
            if name not in declared.observed:
                fix = did_you_mean(name, declared.observed) or " Add it, with its causes and effects, and no mark."
                raise InputError(f"The {role} `{name}` is not among the graph's measured variables.{fix}")
        self.dag, self.eligible = with_eligibility(declared, question.restrictions)
        self.selected = self.dag.marked("selected")
        self.given = self.eligible.union(self.selected)
        later = self.dag.descendants([treatment, *question.outcomes])
        if after := sorted(later.intersection(movers)):
            raise Refusal(f"The graph puts `{after[0]}` after the treatment or an outcome, so it is no {role}.")
        if after := sorted(later & self.given):
            raise Refusal(
                f"The effect is not identified: the sample is restricted by `{after[0]}`, which follows from the "
                f"treatment or an outcome. That ties the {role} to whatever confounds `{treatment}`. Restrict the "
                "sample only by what is known before the treatment."
            )
        self.refuse_selection(self.dag, movers)
        self.left_out = {name: f"the {role}" for name in question.covariates if name in movers}
        self.leave_out(later, f"a consequence of {treatment} or of an outcome: it comes after time zero")

    def refuse_selection(self, dag: Dag, fixed: Collection[str]) -> None:
        ends = [self.question.treatment, *self.question.outcomes]
        if path := open_path(dag, self.selected, ends, self.eligible.union(fixed)):
            raise Refusal(
                f"The sample is selected by `{path.nodes[0]}`, and the path {path} makes it unlike the population. "
                + STUDY_THE_SELECTED
            )

    @property
    def candidates(self) -> list[str]:
        return [name for name in self.question.covariates if name in self.dag.parents and name not in self.left_out]

    def leave_out(self, nodes: Collection[str], why: str) -> None:
        self.left_out |= {name: why for name in self.candidates if name in nodes}

    def identification(self, strategy: str) -> Identification:
        covariates = self.question.covariates
        return Identification(
            strategy=strategy,
            adjustment_set=sorted(set(covariates) - set(self.left_out)),
            left_out=self.left_out,
            graph_assumed=self.question.dag is None,
            not_in_graph=[name for name in covariates if name not in self.dag.parents],
        )


def identify_at_cutoff(question: Question, running: str) -> Identification:
    """No graph can say that its other effects are smooth, so that stays an assumption."""
    setting = _Setting(question, [running], "running variable", reach_outcomes=True)
    causes = setting.dag.ancestors([question.treatment])
    if running not in causes:
        raise Refusal(
            f"In the graph the running variable `{running}` is no cause of `{question.treatment}`, so its cutoff "
            f"identifies nothing. Add {running} -> {question.treatment}, or choose another strategy."
        )
    between = causes & setting.dag.descendants([running])
    setting.leave_out(between, f"a step from {running} to {question.treatment}: it may itself jump at the cutoff")
    return setting.identification("discontinuity")


class _Instruments(_Setting):
    """Conditional instruments (Brito and Pearl 2002): tied to the treatment, and to the outcomes only through it."""

    def __init__(self, question: Question, instruments: Sequence[str]) -> None:
        super().__init__(question, instruments, "instrument", reach_outcomes=False)
        self.cut = self.dag.without_edges_out_of([question.treatment])
        # Selection on an instrument also shifts the mix of its causes, over which the effect is averaged.
        acting = self.dag.ancestors([question.treatment, *question.outcomes]).difference(instruments)
        self.refuse_selection(self.dag.without_edges((one, node) for one in instruments for node in acting), ())

    def side_path(self, adjusted: Collection[str]) -> Path | None:
        return open_path(self.cut, self.movers, self.question.outcomes, self.given.union(adjusted))

    def idle(self, adjusted: Collection[str]) -> list[str]:
        tied = connected(self.cut, [self.question.treatment], self.given.union(adjusted))
        return [name for name in self.movers if name not in tied]

    def fault(self, adjusted: Collection[str]) -> str | None:
        if path := self.side_path(adjusted):
            return f"adjusting for it would open the path {path}"
        idle = self.idle(adjusted)
        return f"adjusting for it would cut {idle[0]} off from {self.question.treatment}" if idle else None

    def choose(self) -> None:
        """Keeps every covariate that spoils no instrument, and those that follow from one only if they are needed."""
        after = self.dag.descendants(self.movers)
        earlier = [name for name in self.candidates if name not in after]
        if not self.fault(earlier):
            chosen = set(earlier)
        else:
            chosen = self._smallest(earlier)
            for name in earlier:
                if name not in chosen and (fault := self.fault({*chosen, name})):
                    self.left_out[name] = f"harmful here: {fault}"
                else:
                    chosen.add(name)
        self.leave_out(after - chosen, "a consequence of an instrument: adjusting for it would change whom that moves")

    def require_own_effect(self) -> None:
        """The ITT is the instrument's effect, which asks more than that it be tied to the treatment."""
        (instrument,), adjusted = self.movers, self.candidates
        for outcome in self.question.outcomes:
            effect = Criterion(self.dag, (instrument,), (outcome,), given=self.given)
            if later := sorted(effect.forbidden & {*adjusted, *self.given}):
                fault = f"the study holds `{later[0]}` fixed, which takes part of that effect away"
            elif path := effect.open_path(adjusted):
                fault = f"the path {path} confounds it"
            else:
                continue
            raise Refusal(
                f"The graph does not identify the effect of `{instrument}` itself on `{outcome}`: {fault}. Remove the "
                "`itt` analysis, which `two_stage` does not need, or correct the graph."
            )

    def _smallest(self, earlier: list[str]) -> set[str]:
        found = None
        for allowed in (earlier, self.candidates):
            found = Separators(self.cut, self.question.outcomes, self.movers, set(allowed), self.given).nearest()
            if found is not None and not self.idle(found):
                return set(found)
        treatment = self.question.treatment
        if found is not None:
            raise Refusal(
                f"In the graph `{self.idle(found)[0]}` has no open path to `{treatment}`"
                f"{f' once {names(found)} is adjusted for, as it must be' * bool(found)}, so it is no instrument. "
                "Correct the graph, or choose another."
            )
        relevant = self.cut.ancestors([*self.movers, *self.question.outcomes, *self.given])
        path = self.side_path(relevant.intersection(self.candidates))
        assert path
        closed_to_us = {*self.given, *self.question.covariates, *path.colliders, treatment}
        unlisted = [node for node in path.nodes[1:-1] if node in self.dag.observed and node not in closed_to_us]
        fix = f"If you have measured {names(unlisted, 'or')}, list it under `covariates`." if unlisted else ""
        raise Refusal(
            f"The graph does not identify the effect: `{path.nodes[0]}` is no instrument, since the path {path} ties "
            f"it to `{path.nodes[-1]}` otherwise than through the effect of `{treatment}`, and no set of the "
            f"covariates closes every such path. {fix or 'Choose another instrument, or correct the graph.'}"
        )


def identify_by_instruments(question: Question, instruments: Sequence[str]) -> Identification:
    setting = _Instruments(question, instruments)
    setting.choose()
    if "itt" in question.estimators and len(instruments) == 1:
        setting.require_own_effect()
    return setting.identification("instrument")
