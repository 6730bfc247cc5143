"""Small helpers for messages and sentences."""

from collections.abc import Iterable
from difflib import get_close_matches


def join(words: Iterable[str], last: str = "and", most: int = 12) -> str:
    """'a, b and c', cut short after `most` words."""
    items = list(words)
    if len(items) > most:
        items = [*items[:most], f"{len(items) - most:,} more"]
    if len(items) < 2:
        return "".join(items)
    return f"{', '.join(items[:-1])} {last} {items[-1]}"


def names(words: Iterable[str], last: str = "and", most: int = 12) -> str:
    return join((f"`{word}`" for word in words), last, most)


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence, with a space before it, that offers the nearest spelling; empty if none is near."""
    spellings = {option.casefold(): option for option in known}
    near = get_close_matches(word.casefold(), spellings, n=1, cutoff=0.7)
    return f" Did you mean `{spellings[near[0]]}`?" if near else ""
