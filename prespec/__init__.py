"""prespec runs an observational study as a good trial is run: design first, outcomes last.

These are the only public names. Each imports what it needs when it is called, so importing them is quick.
"""

from prespec.answers import Checked, Consent, Status, Verified
from prespec.functions import demo, examples, init, list_studies, release, schema
from prespec.study import Study
from prespec_core.errors import InputError, PrespecError, Refusal, VerificationError

__all__ = [
    "Checked",
    "Consent",
    "InputError",
    "PrespecError",
    "Refusal",
    "Status",
    "Study",
    "VerificationError",
    "Verified",
    "demo",
    "examples",
    "init",
    "list_studies",
    "release",
    "schema",
]
