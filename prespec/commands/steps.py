"""Commands that take a study a step further."""

from pathlib import Path
from typing import Annotated

import typer

import prespec
from prespec.commands.common import (
    ControlsOption,
    JsonOption,
    KeyOption,
    OutputOption,
    ProtocolArgument,
    ReleaseOption,
    SchedulerOption,
    StoreOption,
    StudyArgument,
    shown,
)
from prespec.console import command
from prespec.study import FEWEST_RUNS, MOST_RUNS
from prespec.target import DEFAULT_STORE


def register(
    protocol: ProtocolArgument, key: KeyOption = None, store: StoreOption = DEFAULT_STORE, as_json: JsonOption = False
) -> None:
    """Store the protocol and the baseline data, and seal the outcomes."""
    with command(as_json) as console, shown(console, protocol, store) as study:
        study.register(key=key)
        if key:
            console.say(f"Keep {key} and the source to yourself. Hand the analyst {store} and {protocol}.")


def design(
    target: StudyArgument,
    scheduler: SchedulerOption = None,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Build a design, blind. Edit the protocol and repeat at will: every attempt is recorded."""
    with command(as_json) as console, shown(console, target, store, scheduler) as study:
        study.design()


def rehearse(
    target: StudyArgument,
    runs: Annotated[
        int | None,
        typer.Option(
            min=FEWEST_RUNS, max=MOST_RUNS, help="For each scenario. Default: 200, or fewer in a large study."
        ),
    ] = None,
    scheduler: SchedulerOption = None,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Run the plan on simulated outcomes, to see its bias, coverage and power. No outcome is read."""
    from prespec.views import show_rehearsal

    with command(as_json) as console, shown(console, target, store, scheduler) as study:
        version = study.rehearse(runs=runs)._history.current
        if version.frozen and version.rehearsed:  # a frozen study's standing leaves the table out
            show_rehearsal(console, version.rehearsed.event.rehearsal)


def freeze(
    target: StudyArgument,
    output: OutputOption = None,
    timestamp: Annotated[
        str | None, typer.Option(metavar="URL", help="An RFC 3161 authority to timestamp the receipt.")
    ] = None,
    scheduler: SchedulerOption = None,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Check the gates, lock the design and the plan, and write the receipt."""
    with command(as_json) as console, shown(console, target, store, scheduler) as study:
        study.freeze(output, timestamp=timestamp)


def release(
    receipt: Annotated[Path, typer.Argument(help="The receipt that the analyst sent.")],
    key: Annotated[Path, typer.Option(metavar="FILE", help="The custodian's key file.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="TOKEN", help="Without it, nothing is signed.")
    ] = None,
    post_hoc: Annotated[bool, typer.Option("--post-hoc", help="Release although the store was rolled back.")] = False,
    controls: ControlsOption = False,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """As the custodian: check and read a receipt, and consent to unlocking that one design."""
    with command(as_json) as console:
        prespec.release(receipt, key=key, output=output, post_hoc=post_hoc, controls=controls, store=store)._show(
            console
        )
        if output is None:
            console.say("To consent, run this again with -o TOKEN.")
        else:
            console.say(f"Next: send it to the analyst, for prespec analyze {console.answer['study']} --release TOKEN")


def analyze(
    target: StudyArgument,
    release: ReleaseOption = None,
    controls: ControlsOption = False,
    scheduler: SchedulerOption = None,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Unlock the outcomes, and run exactly the frozen plan."""
    with command(as_json) as console, shown(console, target, store, scheduler) as study:
        study.analyze(release=release, controls=controls)


def run(
    protocol: ProtocolArgument,
    output: OutputOption = None,
    release: ReleaseOption = None,
    scheduler: SchedulerOption = None,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Do every step that is still to do, from register to report."""
    with command(as_json) as console, shown(console, protocol, store, scheduler, with_next=False) as study:
        study.run(output, release=release)


def amend(
    protocol: ProtocolArgument,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why the study changes. It goes in the report.")],
    key: KeyOption = None,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Put a change to a frozen study on record. The new version is then designed and frozen in its turn."""
    with command(as_json) as console, shown(console, protocol, store) as study:
        study.amend(reason, key=key)
