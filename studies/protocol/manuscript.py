"""The `manuscript` section of a protocol: what only the authors can write."""

from prespec_core.settings import Settings


class Manuscript(Settings):
    pass
