"""The keyword `prevalence` of predictive values and risks."""

from collections.abc import Iterable
from numbers import Real

from rocreg.data.sample import AnalysisSample
from rocreg.errors import InputError, format_count, format_value


def check_prevalence(samples: Iterable[AnalysisSample], prevalence: object) -> None:
    """Raise InputError unless `prevalence` is None, a proportion, or "sample" and `samples` estimate it."""
    if prevalence is None or (isinstance(prevalence, Real) and 0 < float(prevalence) < 1):
        return
    if not isinstance(prevalence, str) or prevalence != "sample":
        raise InputError(
            'prevalence must be one proportion between 0 and 1 (0.1, not 10) or "sample", not '
            f"{format_value(prevalence)}."
        )
    for sample in samples:
        if excluded_count := sum(support.excluded_count for support in sample.supports.values()):
            raise InputError(
                f"adjust= excluded {format_count(excluded_count, 'case')} beyond the controls' covariates, "
                'so prevalence="sample" would be too low. Refit without adjust=, or with support="all".'
            )
        weighting = sample.weighting
        if weighting and weighting.competing_count and not weighting.includes_competing_events:
            events = format_count(weighting.competing_count, "competing event")
            raise InputError(
                f'controls="event_free" leaves out {events}, so prevalence="sample" would overstate the '
                'risk. Use controls="all", whose positive predictive value is the cumulative incidence among '
                "the positives."
            )
