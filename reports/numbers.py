"""How numbers are shown, in the report and in the terminal."""

import math

from analyzer.anderson_rubin import AndersonRubin
from analyzer.inference import Estimate, is_ratio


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


def set_in_words(robust: AndersonRubin, scale: float = 1) -> str:
    """A negative scale turns the set round."""
    if not robust.pieces:
        return "empty"
    words = []
    for piece in robust.pieces[:: 1 if scale > 0 else -1]:
        ends = [None if end is None else significant(scale * end) for end in (piece.lower, piece.upper)]
        if piece.lower is not None and piece.upper is not None:
            span = Estimate(estimate=piece.lower, lower=piece.lower, upper=piece.upper, se=1, p_value=1)
            ends = list(with_interval(span, "difference", scale)[1:])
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
