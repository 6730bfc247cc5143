"""Holds new data against all that a store has sealed or shown before, under whatever names."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePath

import numpy as np
import polars as pl

from prespec_core.arrays import Floats, Integers
from prespec_core.errors import Refusal
from studies.custody.key_file import KeyFile
from studies.custody.sealed_periods import earlier_outcomes, sealed_cells
from studies.custody.vault import open_outcomes
from studies.intake.copies import FEWEST_TELLING_VALUES, is_copy, is_rescaled, tells_of
from studies.intake.formats.base import spelling
from studies.intake.sealed_rows import SealedRow, sealed_rows
from studies.intake.values import as_floats, as_text
from studies.protocol.roles import Roles
from studies.record.history import Registration
from studies.record.store import Store


@dataclass(frozen=True)
class Holdings:
    """A registration's data, in the clear."""

    roles: Roles
    source_mark: str
    baseline: pl.DataFrame
    outcomes: Mapping[str, Floats]

    @cached_property
    def rows(self) -> list[SealedRow]:
        return list(sealed_rows(self.outcomes, self.roles))

    def inputs(self, row: SealedRow) -> set[str]:
        """The source columns that hold what is secret about it."""
        return set(self.roles.secrets_behind([row.column]))

    @property
    def file_name(self) -> str:
        return PurePath(self.roles.protocol.data.source).name


def holdings_of(store: Store, registration: Registration, keys: Mapping[str, str]) -> Holdings:
    event = registration.event
    baseline = store.read(event.baseline)
    outcomes = open_outcomes(store.read(event.vault), keys, event.seal.baseline_digest, baseline.height) if keys else {}
    return Holdings(registration.roles, event.seal.source_mark, baseline, outcomes)


def _alike(one: pl.Series, other: pl.Series) -> tuple[pl.Series, pl.Series]:
    return (one, other) if one.dtype == other.dtype else (as_text(one), as_text(other))


def _join(left: list[pl.Series], right: list[pl.Series]) -> tuple[Integers, Integers]:
    """The rows of each side whose keys are unique and in both."""
    keys = [f"key {index}" for index in range(len(left))]
    pairs = list(map(_alike, left, right))
    one, other = (
        pl.DataFrame(dict(zip(keys, side, strict=True))).with_row_index().unique(keys, keep="none")
        for side in zip(*pairs, strict=True)
    )
    joined = one.join(other, on=keys, nulls_equal=True)
    return joined["index"].to_numpy(), joined["index_right"].to_numpy()


def _matchings(new: Holdings, old: Holdings) -> Iterator[tuple[Integers, Integers]]:
    """Ways to tell which units are the same: by id, and by the other baseline values that both hold."""
    new_id, old_id = new.roles.protocol.data.id, old.roles.protocol.data.id
    if new_id and old_id:
        yield _join([new.baseline[new_id]], [old.baseline[old_id]])
    shared = [name for name in new.baseline.columns if name in old.baseline.columns and name not in (new_id, old_id)]
    if shared:
        yield _join([new.baseline[name] for name in shared], [old.baseline[name] for name in shared])
    if new.baseline.height == old.baseline.height:
        yield np.arange(new.baseline.height), np.arange(old.baseline.height)


def _alignments(new: Holdings, old: Holdings) -> list[tuple[Integers, Integers]]:
    """Those that match anyone, once each: they often agree, and a panel's periods are all compared under each."""
    found: list[tuple[Integers, Integers]] = []
    for ours, theirs in _matchings(new, old):
        order = np.argsort(ours)
        rows = ours[order], theirs[order]
        if ours.size and not any(all(map(np.array_equal, rows, other)) for other in found):
            found.append(rows)
    return found


def _same_source(new: Holdings, old: Holdings, alignments: list[tuple[Integers, Integers]]) -> bool:
    """The very same file, or most of the same units with the same baseline values: then a name means one column."""
    ids = {one.roles.protocol.data.id for one in (new, old)}
    shared = [name for name in new.baseline.columns if name in old.baseline.columns and name not in ids]

    def agrees(name: str, ours: Integers, theirs: Integers) -> bool:
        one, other = _alike(new.baseline[name].gather(ours[:5000]), old.baseline[name].gather(theirs[:5000]))
        return bool(one.eq_missing(other).sum() > 0.95 * one.len())

    most = min(new.baseline.height, old.baseline.height) / 2
    return new.source_mark == old.source_mark or any(
        shared and rows[0].size >= most and all(agrees(name, *rows) for name in shared) for rows in alignments
    )


def _same_values(one: Floats, other: Floats) -> bool:
    one, other = np.sort(one), np.sort(other)
    return np.array_equal(one, other, equal_nan=True) and np.unique(one).size >= FEWEST_TELLING_VALUES


def _decisive(new: Holdings) -> list[SealedRow]:
    """What the results rest on, and must be blind to. Controls may be known to all."""
    controls = new.roles.protocol.control_columns
    return [row for row in new.rows if row.owner not in controls and row.role != "predictor"]


def _was_vetted(row: SealedRow, new: Holdings, old: Holdings) -> bool:
    """Whether the study's own earlier registration held it against the controls already."""
    before = old.roles.protocol
    return (
        before.study == new.roles.protocol.study
        and row.owner in before.real_columns
        and row.column in before.sealed_with(before.outcome(row.owner))
        and new.roles.definition([row.column]) == old.roles.definition([row.column])
    )


def seen_before(new: Holdings, old: Holdings) -> Iterator[str]:
    """Why the new outcomes are not blind, given that all of `old` could be read."""
    alignments = _alignments(new, old)
    same_source, by = _same_source(new, old, alignments), f"by the study `{old.roles.protocol.study}`"
    decisive = [(row, new.inputs(row)) for row in _decisive(new)]
    for row, inputs in decisive:
        for known in () if _was_vetted(row, new, old) else old.rows:
            if (
                (same_source and inputs & old.inputs(known))
                or _same_values(row.values, known.values)
                or any(tells_of(known.values[theirs], row.values[ours]) for ours, theirs in alignments)
            ):
                how = " as a negative control" * (known.column in old.roles.protocol.control_columns)
                yield f"The {row} had been opened{how}, as `{known.column}`, {by}."
    for column in old.baseline:
        recoded = not old.roles.may_follow_outcomes(column.name)
        aligned = [(column.gather(theirs), ours) for ours, theirs in alignments]
        for row, inputs in decisive:
            if row.role != "outcome" and column.name in new.roles.structural:
                continue
            if (same_source and inputs == {column.name}) or any(
                is_copy(stored, row.values[ours], recoded=recoded) for stored, ours in aligned
            ):
                yield f"The {row} had been stored in the clear, as `{column.name}`, {by}."


def _comes_back(column: str, was: str, study: str) -> Refusal:
    return Refusal(
        f"`{column}` cannot be baseline data: the study `{study}` in this store sealed it as {was}, and what was "
        "once sealed stays sealed. Remove it from the protocol."
    )


def refuse_sealed_names(columns: Iterable[str], registration: Registration) -> None:
    sealed = {spelling(name): why for name, why in registration.event.sealed_columns.items()}
    for column in columns:
        if spelling(column) in sealed:
            raise _comes_back(column, sealed[spelling(column)], registration.entry.study)


def _refuse_sealed_periods(new: Holdings, old: Holdings, outcomes: Collection[str]) -> None:
    """By their names, which needs no key and holds however the outcome is recoded."""
    sealed = sealed_cells(old.baseline.columns, old.roles, outcomes)
    for column, cells in earlier_outcomes(new.baseline.columns, new.roles).items():
        if cells & sealed:
            raise Refusal(
                f"`{column}` cannot be baseline data: the study `{old.roles.protocol.study}` in this store sealed that "
                "period, and what was once sealed stays sealed. Keep the treatment and the criteria as they were "
                "registered. A further criterion on stored columns may then narrow them."
            )


def _is_in_other_units(column: pl.Series, values: Floats) -> bool:
    return is_copy(column, values, recoded=False) or is_rescaled(column, values)


def _refuse_copies(new: Holdings, old: Holdings, guarded: list[SealedRow], mine: Integers, theirs: Integers) -> None:
    earlier = earlier_outcomes(new.baseline.columns, new.roles)
    shown = {name: old.baseline[name].gather(theirs) for name in earlier_outcomes(old.baseline.columns, old.roles)}
    for column in new.baseline if guarded else ():
        name, aligned = column.name, column.gather(mine)
        if name in shown and aligned.equals(shown[name]):
            continue
        recoded = not new.roles.may_follow_outcomes(name)
        # A steady outcome ranks its units alike in every period, and so ranks like those that are known already.
        by_rank = name in earlier and old.roles.protocol.data.period is not None
        for row in guarded:
            if row.role != "outcome" and name in new.roles.structural:
                continue
            values = row.values[theirs]
            found = is_copy(aligned, values, recoded=recoded or by_rank)
            if found and by_rank and any(is_copy(aligned, as_floats(one)) for one in shown.values()):
                found = by_rank = False
            if found or (name in earlier and not by_rank and _is_in_other_units(aligned, values)):
                raise _comes_back(name, f"the {row}", old.roles.protocol.study)


def compare_with_earlier(store: Store, new: Holdings, key: KeyFile, earlier: Iterable[Registration]) -> list[str]:
    """Refuses baseline data that give a sealed outcome away, and returns why the new outcomes are not blind."""
    reasons: list[str] = []
    for registration in earlier:
        seal = registration.event.seal
        ours = seal.study == new.roles.protocol.study
        keys = key.outcome_keys(seal.id, seal.outcome_marks) if seal.public_key == key.public_key else registration.keys
        old = holdings_of(store, registration, keys)
        opened, alignments = registration.keys, _alignments(new, old)
        shut, same_source = (
            [name for name in seal.outcome_marks if ours or name not in opened],
            _same_source(new, old, alignments),
        )
        if registration.is_shut and same_source:
            refuse_sealed_names(new.baseline.columns, registration)
        if alignments and (ours or same_source or new.file_name == old.file_name):
            _refuse_sealed_periods(new, old, shut)
        for mine, theirs in alignments:
            _refuse_copies(new, old, [row for row in old.rows if row.owner in shut], mine, theirs)
        # A study's own unlock is in its history already.
        visible = {} if ours and registration.is_unlocked else {name: old.outcomes[name] for name in opened}
        reasons += seen_before(new, replace(old, outcomes=visible))
    return list(dict.fromkeys(reasons))
