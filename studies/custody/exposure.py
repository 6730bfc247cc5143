"""Holds new data against all that a store has sealed or shown before, under whatever names."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from prespec_core.arrays import Floats, Integers
from prespec_core.errors import Refusal
from studies.custody.key_file import KeyFile
from studies.custody.vault import open_outcomes
from studies.intake.copies import FEWEST_TELLING_VALUES, is_copy, tells_of
from studies.intake.values import as_text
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

    def outcome_rows(self) -> Iterator[tuple[str, Floats]]:
        """Each outcome's own rows, without the columns that are only sealed beside it."""
        protocol = self.roles.protocol
        for name, rows in self.outcomes.items():
            yield from ((name, row) for row in rows[: len(rows) - len(protocol.companions(protocol.outcome(name)))])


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


def _alignments(new: Holdings, old: Holdings) -> Iterator[tuple[Integers, Integers]]:
    """Ways to tell which units are the same: by id, and by the other baseline values that both hold."""
    new_id, old_id = new.roles.protocol.data.id, old.roles.protocol.data.id
    if new_id and old_id:
        yield _join([new.baseline[new_id]], [old.baseline[old_id]])
    shared = [name for name in new.baseline.columns if name in old.baseline.columns and name not in (new_id, old_id)]
    if shared:
        yield _join([new.baseline[name] for name in shared], [old.baseline[name] for name in shared])
    if new.baseline.height == old.baseline.height:
        yield np.arange(new.baseline.height), np.arange(old.baseline.height)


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


def seen_before(new: Holdings, old: Holdings) -> Iterator[str]:
    """Why the new outcomes are not blind, given that all of `old` could be read."""
    alignments = [rows for rows in _alignments(new, old) if rows[0].size]
    same_source, by = _same_source(new, old, alignments), f"by the study `{old.roles.protocol.study}`"
    for name, values in new.outcome_rows():
        if name in new.roles.protocol.control_columns:  # controls may be known to all
            continue
        inputs = set(new.roles.secret_inputs(name))
        for earlier, known in old.outcome_rows():
            if (
                (same_source and inputs & set(old.roles.secret_inputs(earlier)))
                or _same_values(values, known)
                or any(tells_of(known[theirs], values[ours]) for ours, theirs in alignments)
            ):
                yield f"The outcome `{name}` had been opened, as `{earlier}`, {by}."
    secrets = {name: set(new.roles.secret_inputs(name)) for name in new.outcomes}
    for column in old.baseline:
        recoded = not old.roles.may_follow_outcomes(column.name)
        aligned = [(column.gather(theirs), ours) for ours, theirs in alignments]
        for name, values in new.outcome_rows():
            if (same_source and secrets[name] == {column.name}) or any(
                is_copy(stored, values[ours], recoded=recoded) for stored, ours in aligned
            ):
                yield f"The outcome `{name}` had been stored in the clear, as `{column.name}`, {by}."


def _comes_back(column: str, was: str, study: str) -> Refusal:
    return Refusal(
        f"`{column}` cannot be baseline data: the study `{study}` in this store sealed it as {was}, and what was "
        "once sealed stays sealed. Remove it from the protocol."
    )


def refuse_sealed_names(columns: Iterable[str], registration: Registration) -> None:
    sealed = {name.casefold(): why for name, why in registration.event.sealed_columns.items()}
    for column in columns:
        if column.casefold() in sealed:
            raise _comes_back(column, sealed[column.casefold()], registration.entry.study)


def compare_with_earlier(store: Store, new: Holdings, key: KeyFile, earlier: Iterable[Registration]) -> list[str]:
    """Refuses baseline data that give a sealed outcome away, and returns why the new outcomes are not blind."""
    reasons: list[str] = []
    for registration in earlier:
        seal = registration.event.seal
        ours = seal.study == new.roles.protocol.study
        keys = key.outcome_keys(seal.id, seal.outcome_marks) if seal.public_key == key.public_key else registration.keys
        old = holdings_of(store, registration, keys)
        opened, alignments = registration.keys, [rows for rows in _alignments(new, old) if rows[0].size]
        if registration.is_shut and _same_source(new, old, alignments):
            refuse_sealed_names(new.baseline.columns, registration)
        guarded = [(name, values) for name, values in old.outcome_rows() if ours or name not in opened]
        for mine, theirs in alignments:
            for column in new.baseline:
                recoded, aligned = not new.roles.may_follow_outcomes(column.name), column.gather(mine)
                for name, values in guarded:
                    if is_copy(aligned, values[theirs], recoded=recoded):
                        raise _comes_back(column.name, f"the outcome `{name}`", seal.study)
        # A study's own unlocks are in its history already.
        visible = {} if ours else {name: old.outcomes[name] for name in opened}
        reasons += seen_before(new, replace(old, outcomes=visible))
    return list(dict.fromkeys(reasons))
