"""Fills the report's templates from a study's history."""

import re
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from prespec_core.wording import count, join
from reports import numbers, sentences, tables
from reports.figures.forest import forest_plot
from reports.figures.love_plot import MOST_ROWS, love_plot
from reports.figures.overlap import overlap_plot
from reports.graph_section import graph_section
from studies.record.history import History, Version
from studies.record.signatures import key_fingerprint
from studies.record.standing import describe


def _with_code(text: str) -> Markup:
    """Escapes the text, then sets what stands in backticks as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def _moment(time: str) -> str:
    return f"{time[:10]} {time[11:19]} UTC"


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "code": _with_code,
        "count": count,
        "fixed": numbers.fixed,
        "in_words": join,
        "moment": _moment,
        "p_value": numbers.p_value,
        "significant": numbers.significant,
        "with_interval": numbers.with_interval,
    }
    environment.globals |= {
        "counts_by_arm": sentences.counts_by_arm,
        "describe": describe,
        "tables": tables,
        "forest_plot": forest_plot,
        "key_fingerprint": key_fingerprint,
        "result_sentence": sentences.result_sentence,
    }
    return environment


def _eligibility_flow(version: Version) -> list[dict[str, Any]]:
    labels = {criterion.where: criterion.name for criterion in version.protocol.trial.eligibility}
    return [{"label": labels.get(one.where, one.where), **one.model_dump()} for one in version.exclusions]


def render_report(history: History) -> str:
    """A design report while the outcomes are sealed, and the full report after."""
    version = history.current
    protocol, identification = version.protocol, version.recorded.event.identification
    summary = version.designed.event.summary if version.designed else None
    arms = sentences.arm_names(protocol)
    return (
        _environment()
        .get_template("report.html")
        .render(
            history=history,
            version=version,
            protocol=protocol,
            seal=version.registration.event.seal,
            identification=identification,
            variance_sentence=sentences.variance_sentence(protocol),
            summary=summary,
            arms=arms,
            analyzed=[one for one in history.versions if one.analyzed],
            amended=[one for one in history.versions if one.recorded.event.amendment],
            eligibility=_eligibility_flow(version),
            graph=graph_section(version),
            love_plot=love_plot(summary) if summary and summary.balance else None,
            love_plot_rows=MOST_ROWS,
            overlap_plot=overlap_plot(summary.overlap, arms, summary.trim_bounds)
            if summary and summary.overlap
            else None,
        )
    )
