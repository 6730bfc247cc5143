"""The failures that users are told about, each with its exit status."""

from typing import ClassVar, NamedTuple

Place = tuple[str | int, ...]


class PrespecError(Exception):
    """A failure with a message that names the cause and the fix."""

    exit_status: ClassVar[int]


class InputError(PrespecError):
    """The protocol, the data or an argument is wrong."""

    exit_status = 2


class Refusal(PrespecError):
    """A gate, the lock or the graph does not let the study go on."""

    exit_status = 3


class VerificationError(PrespecError):
    """The record is not what it claims to be."""

    exit_status = 4


class Problem(NamedTuple):
    """One fault in a protocol, and the keys that lead to it."""

    place: Place
    message: str

    def under(self, *keys: str | int) -> "Problem":
        return Problem((*keys, *self.place), self.message)
