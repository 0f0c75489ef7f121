"""Format numbers for publication."""

import math


def format_number(value: float, digits: int = 3) -> str:
    """Format `value` with `digits` decimals near one, and as many significant figures elsewhere."""
    size = abs(value)
    if not math.isfinite(size):
        return "" if math.isnan(value) else "inf" if value > 0 else "-inf"
    if size == 0:
        return "0"
    if not 1e-4 <= size < 1e7:
        return f"{value:.{digits - 1}e}"
    magnitude = math.floor(math.log10(size))
    return f"{value:.{max(0, digits - magnitude - (magnitude < 0))}f}"


def format_at_precision(values: list[float], std_error: float) -> list[str]:
    """Format `values` with the same decimals: three, unless `std_error` is small or large."""
    if not 1e-5 <= std_error < 1e6:
        return [format_number(value) for value in values]
    magnitude = math.floor(math.log10(std_error))
    decimals = max(3, 1 - magnitude) if magnitude < 0 else max(0, 2 - magnitude)
    return [format_limit(value, decimals) for value in values]


def format_limit(value: float, decimals: int = 3) -> str:
    """Format `value` with `decimals`, or with up to two more if it would otherwise round to zero."""
    precision = next((count for count in range(decimals, decimals + 3) if round(value, count)), decimals)
    return f"{value:z.{precision}f}"


def format_probability(value: float) -> str:
    return f"{value:z.3f}"


def format_df(value: float) -> str:
    """Format degrees of freedom, with a decimal where it affects the p-value."""
    return "inf" if value >= 1e9 else f"{value:.{int(value < 9.95)}f}"


def format_p_value(value: float) -> str:
    """Format `value` with three decimals, but never as 0.000."""
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def format_p_phrase(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"


def format_interval(low: str, high: str) -> str:
    return f"{low} to {high}"


def format_confidence_level(alpha: float) -> str:
    return f"{100 * (1 - alpha):.4g}% CI"
