"""How numbers are shown, in the report and in the terminal."""

import math
import re

from analyzer.anderson_rubin import AndersonRubin
from analyzer.inference import Estimate, is_ratio

_EDGE = re.compile(r"(?<=` (?:above|below) )-?\d+(?:\.\d+)?(?:e[-+]\d+)?")


def fixed(value: float, decimals: int) -> str:
    return f"{value:z,.{decimals}f}"


def significant(value: float | None, digits: int = 3) -> str:
    if value is None:
        return ""
    if value and not 1e-5 <= abs(value) < 1e15:
        return f"{value:.{digits - 1}e}"
    return fixed(value, max(0, digits - 1 - math.floor(math.log10(abs(value)))) if value else 0)


def moment(time: str) -> str:
    return f"{time[:10]} {time[11:19]} UTC"


def optional(value: float | None, decimals: int) -> str:
    return "" if value is None else fixed(value, decimals)


def p_value(value: float) -> str:
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def p_in_words(value: float) -> str:
    shown = p_value(value)
    return f"< {shown[1:]}" if shown.startswith("<") else f"= {shown}"


def with_interval(result: Estimate, measure: str, scale: float = 1) -> tuple[str, str, str]:
    """The estimate and its limits, to the decimals that give the interval's width two digits or three."""
    values = [scale * value for value in (result.estimate, result.lower, result.upper)]
    width = abs(values[2] - values[1])
    if not is_ratio(measure):
        decimals = max(0, 1 - math.floor(math.log10(width / 2))) if width else 6
    else:
        decimals = max(2, 1 - math.floor(math.log10(min(width, values[1]) or 1e-6)))
    plain = decimals <= 8 and max(map(abs, values)) < 1e15
    estimate, lower, upper = (fixed(value, decimals) if plain else f"{value:.4g}" for value in values)
    return estimate, lower, upper


def in_brackets(difference: Estimate, scale: float = 1) -> str:
    return "{} ({} to {})".format(*with_interval(difference, "difference", scale))


def span(lower: float, upper: float, scale: float = 1, inside: float | None = None) -> tuple[str, str, str]:
    """A value between two ends, and the ends, shown as an estimate and its limits are."""
    value = lower if inside is None else inside
    return with_interval(Estimate(estimate=value, lower=lower, upper=upper, se=1, p_value=1), "difference", scale)


def roughly(value: float) -> float:
    """To two digits, for what may be one unit's own value."""
    return float(f"{value:.2g}")


def with_rough_edges(finding: str) -> str:
    """A covariate's range, as in "`age` above 71.34", ends at some unit's own value."""

    def rounded(found: re.Match[str]) -> str:
        edge = float(found[0])
        is_year = edge.is_integer() and 1800 <= edge <= 2200  # shared by many, and misread if rounded
        return found[0] if is_year or roughly(edge) == edge else f"about {roughly(edge):,.15g}"

    return _EDGE.sub(rounded, finding)


def set_in_words(robust: AndersonRubin, scale: float = 1) -> str:
    """A negative scale turns the set round."""
    if not robust.pieces:
        return "empty"
    words = []
    for piece in robust.pieces[:: 1 if scale > 0 else -1]:
        ends = [None if end is None else significant(scale * end) for end in (piece.lower, piece.upper)]
        if piece.lower is not None and piece.upper is not None:
            ends = list(span(piece.lower, piece.upper, scale)[1:])
        match ends[:: 1 if scale > 0 else -1]:
            case [None, None]:
                words.append("every value")
            case [None, upper]:
                words.append(f"{upper} or less")
            case [lower, None]:
                words.append(f"{lower} or more")
            case [lower, upper]:
                words.append(f"{lower} to {upper}")
    return ", or ".join(words)
