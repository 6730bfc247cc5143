"""Holds new data against all that a store has sealed or shown before, under whatever names."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from prespec_core.arrays import Floats, Integers
from prespec_core.errors import Refusal
from studies.custody.key_file import KeyFile
from studies.custody.vault import open_outcomes
from studies.intake.copies import is_copy, tells_of
from studies.intake.values import as_text
from studies.protocol.roles import Roles
from studies.record.history import Registration
from studies.record.store import Store

FEWEST_TELLING_VALUES = 10


@dataclass(frozen=True)
class Holdings:
    """A registration's data, in the clear."""

    roles: Roles
    source_mark: str
    baseline: pl.DataFrame
    outcomes: Mapping[str, Floats]


def holdings_of(store: Store, registration: Registration, keys: Mapping[str, str]) -> Holdings:
    event = registration.event
    outcomes = open_outcomes(store.read(event.vault), keys, event.seal.baseline_digest) if keys else {}
    return Holdings(registration.roles, event.seal.source_mark, store.read(event.baseline), outcomes)


def _join(left: list[pl.Series], right: list[pl.Series]) -> tuple[Integers, Integers]:
    """The rows of each side whose keys are unique and in both."""
    keys = [f"key {index}" for index in range(len(left))]
    pairs = [
        (one, other) if one.dtype == other.dtype else (as_text(one), as_text(other))
        for one, other in zip(left, right, strict=True)
    ]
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


def _same_values(one: Floats, other: Floats) -> bool:
    one, other = np.sort(one), np.sort(other)
    return np.array_equal(one, other, equal_nan=True) and np.unique(one).size >= FEWEST_TELLING_VALUES


def seen_before(new: Holdings, old: Holdings, study: str) -> list[str]:
    """Why the new outcomes are not blind, given that all of `old` could be read."""
    alignments = [rows for rows in _alignments(new, old) if rows[0].size]
    same_file = new.source_mark == old.source_mark
    reasons = []
    for name, values in new.outcomes.items():
        inputs = set(new.roles.secret_inputs(name))
        for earlier, known in old.outcomes.items():
            if (
                (same_file and inputs & set(old.roles.secret_inputs(earlier)))
                or _same_values(values, known)
                or any(tells_of(known[theirs], values[ours]) for ours, theirs in alignments)
            ):
                reasons.append(f"The outcome `{name}` had been opened, as `{earlier}`, by the study `{study}`.")
        shown = [column for column in old.baseline if column.name != old.roles.protocol.data.id]
        for column in shown:
            if (same_file and inputs == {column.name}) or any(
                is_copy(column.gather(theirs), values[ours]) for ours, theirs in alignments
            ):
                reasons.append(
                    f"The outcome `{name}` had been stored in the clear, as `{column.name}`, by the study `{study}`."
                )
    return reasons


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
    reasons = []
    for registration in earlier:
        seal = registration.event.seal
        ours = seal.study == new.roles.protocol.study
        keys = key.outcome_keys(seal.id, seal.outcome_marks) if seal.public_key == key.public_key else registration.keys
        old = holdings_of(store, registration, keys)
        opened = registration.keys
        guarded = {name: values for name, values in old.outcomes.items() if ours or name not in opened}
        if guarded and seal.source_mark == new.source_mark:
            refuse_sealed_names(new.baseline.columns, registration)
        for mine, theirs in _alignments(new, old) if guarded else ():
            for column in new.baseline if mine.size else ():
                recoded = column.name not in new.roles.structural
                for name, values in guarded.items():
                    if is_copy(column.gather(mine), values[theirs], recoded=recoded):
                        raise _comes_back(column.name, f"the outcome `{name}`", seal.study)
        # A study's own unlocks are in its history already.
        visible = {} if ours else {name: old.outcomes[name] for name in opened}
        reasons += seen_before(new, Holdings(old.roles, old.source_mark, old.baseline, visible), seal.study)
    return list(dict.fromkeys(reasons))
