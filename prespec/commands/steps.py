"""Commands that take a study a step further."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from prespec.commands.common import (
    DEFAULT_STORE,
    JsonOption,
    KeyOption,
    OutputOption,
    ProtocolArgument,
    ReleaseOption,
    StoreOption,
    StudyArgument,
    shown,
    store_option,
    wrote,
)
from prespec.console import Console, command


def _run(console: Console, protocol: Path, store: Path, output: Path | None, release: Path | None = None) -> None:
    from prespec import workflow
    from studies.steps.analyzing import analyze_study
    from studies.steps.designing import design_study
    from studies.steps.freezing import freeze_study

    with workflow.registered(protocol, store) as study:
        path = workflow.report_path(study, output)
        with shown(console, study, protocol, name_next=False):
            design_study(study)
            freeze_study(study)
            analyze_study(study, release)
        wrote(console, "report", workflow.write_report(study, path))


def demo(
    name: Annotated[str, typer.Argument(help="The example.")] = "nhefs",
    store: Annotated[
        Path | None, typer.Option(envvar="PRESPEC_STORE", metavar="FILE", help="Default: in the new folder.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Copy a shipped example into a new folder, and run it."""
    from studies.examples import copy_example

    with command(as_json) as console:
        protocol = copy_example(name)
        wrote(console, "protocol", protocol)
        _run(console, protocol, store or protocol.parent / DEFAULT_STORE, protocol.with_suffix(".html"))


def register(
    protocol: ProtocolArgument, key: KeyOption = None, store: StoreOption = DEFAULT_STORE, as_json: JsonOption = False
) -> None:
    """Store the protocol and the baseline data, and seal the outcomes."""
    from prespec import workflow
    from prespec.views import show_next, show_study

    with command(as_json) as console, workflow.registered(protocol, store, key) as study:
        show_study(console, study.history)
        if key:
            console.say(f"Keep {key} and the source to yourself. Hand the analyst {store} and {protocol}.")
        show_next(console, study.history, shlex.quote(str(protocol)), store_option(store))


def design(target: StudyArgument, store: StoreOption = DEFAULT_STORE, as_json: JsonOption = False) -> None:
    """Build a design, blind. Edit the protocol and repeat at will: every attempt is recorded."""
    from prespec.workflow import Target, up_to_date
    from studies.steps.designing import design_study

    with (
        command(as_json) as console,
        up_to_date(Target(target), store, "design") as study,
        shown(console, study, target),
    ):
        design_study(study)


def rehearse(
    target: StudyArgument,
    runs: Annotated[
        int | None,
        typer.Option(min=10, max=100_000, help="For each scenario. Default: 200, or fewer in a large study."),
    ] = None,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Run the plan on simulated outcomes, to see its bias, coverage and power. No outcome is read."""
    from prespec.views import show_rehearsal
    from prespec.workflow import Target, up_to_date
    from studies.steps.rehearsing import rehearse_study

    with (
        command(as_json) as console,
        up_to_date(Target(target), store, "design") as study,
        shown(console, study, target),
    ):
        rehearsal = rehearse_study(study, runs)
        if study.current.frozen:  # a frozen study's standing leaves the table out
            show_rehearsal(console, rehearsal)


def freeze(
    target: StudyArgument,
    output: OutputOption = None,
    timestamp: Annotated[
        str | None, typer.Option(metavar="URL", help="An RFC 3161 authority to timestamp the receipt.")
    ] = None,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Check the gates, lock the design and the plan, and write the receipt."""
    from prespec.workflow import Target, receipt_path, up_to_date, write_receipt
    from studies.steps.freezing import freeze_study

    with command(as_json) as console, up_to_date(Target(target), store, "freeze") as study:
        path = receipt_path(study, output)
        with shown(console, study, target):
            write_receipt(study, freeze_study(study), path)
            wrote(console, "receipt_file", path)
            if timestamp:
                from studies.steps.timestamping import timestamp_freeze

                timestamp_freeze(study, timestamp)


def release(
    receipt: Annotated[Path, typer.Argument(help="The receipt that the analyst sent.")],
    key: Annotated[Path, typer.Option(metavar="FILE", help="The custodian's key file.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="TOKEN", help="Without it, nothing is signed.")
    ] = None,
    post_hoc: Annotated[bool, typer.Option("--post-hoc", help="Release although the store was rolled back.")] = False,
    as_json: JsonOption = False,
) -> None:
    """As the custodian: check and read a receipt, and consent to unlocking that one design."""
    from prespec.views import show_receipt
    from prespec.workflow import read_own_receipt, write_release

    with command(as_json) as console:
        frozen, key_file = read_own_receipt(receipt, key)
        show_receipt(console, frozen)
        console.say("The baseline is the one that this key signed.")
        if output is None:
            console.say("Nothing was released. To consent, run this again with -o TOKEN.")
            return
        token = write_release(frozen, key_file, output, post_hoc)
        console.answer["post_hoc"] = token.release.released_before is not None
        if earlier := token.release.released_before:
            console.say(
                f"These outcomes were already released on {earlier[:10]}, so the results will be post hoc.", alarm=True
            )
        wrote(console, "token", output)
        console.say(f"Next: send it to the analyst, for prespec analyze {frozen.content.study} --release TOKEN")


def analyze(
    target: StudyArgument,
    release: ReleaseOption = None,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Unlock the outcomes, and run exactly the frozen plan."""
    from prespec.workflow import Target, up_to_date
    from studies.steps.analyzing import analyze_study

    with (
        command(as_json) as console,
        up_to_date(Target(target), store, "analyze") as study,
        shown(console, study, target),
    ):
        analyze_study(study, release)


def run(
    protocol: ProtocolArgument,
    output: OutputOption = None,
    release: ReleaseOption = None,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Do every step that is still to do, from register to report."""
    with command(as_json) as console:
        _run(console, protocol, store, output, release)


def amend(
    protocol: ProtocolArgument,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why the study changes. It goes in the report.")],
    key: KeyOption = None,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Put a change to a frozen study on record. The new version is then designed and frozen in its turn."""
    from prespec.workflow import Target, existing
    from studies.protocol.loading import load_protocol
    from studies.steps.registering import amend as amend_study

    with command(as_json) as console:
        file = load_protocol(protocol)
        with existing(Target(str(protocol.absolute())), store, "write") as study, shown(console, study, protocol):
            amend_study(study, file, reason, key)
