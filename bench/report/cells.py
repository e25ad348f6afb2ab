"""Tables, and how figures are written in them. Bold is kept for a miss or a loss."""

from collections.abc import Callable, Iterable, Sequence

from puffer.vector.measure import Spread

ABSENT = "absent"


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Markdown. A short row is padded with empty cells."""
    lines = ["| " + " | ".join([*row, *[""] * (len(head) - len(row))]) + " |" for row in rows]
    return "\n".join(["| " + " | ".join(head) + " |", "|---" * len(head) + "|", *lines])


def number(value: float) -> str:
    """Three significant digits, with no exponent."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if abs(rounded) >= 100 or not rounded else f"{rounded:#.3g}"


def short(value: float) -> str:
    """Three significant digits, in thousands, millions or billions."""
    rounded = float(f"{value:.3g}")
    for unit, suffix in (1e9, "B"), (1e6, "M"), (1e3, "k"):
        if rounded >= unit:
            return number(rounded / unit) + suffix
    return number(rounded)


def quartiles(spread: Spread, form: Callable[[float], str] = number) -> str:
    return f"{form(spread.median)} ({form(spread.low)} to {form(spread.high)})"


def extremes(values: Iterable[float], form: Callable[[float], str] = number) -> str:
    values = list(values)
    low, high = form(min(values)), form(max(values))
    return low if low == high else f"{low} to {high}"


def verdict(target: str, met: bool) -> str:
    return f"{target}: met" if met else f"**{target}: missed**"


def at_least(value: float, target: float | None) -> str:
    return "" if target is None else verdict(f"{target:g}", value >= target)


def lead(times: float) -> str:
    """How many times as fast as a peer we are."""
    return f"{number(times)}x" if times >= 1 else f"**{number(times)}x, a loss**"
