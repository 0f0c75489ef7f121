"""The methods paragraph of `roc`."""

from rocreg.curves.empirical.best_threshold import describe_best_threshold
from rocreg.errors import format_count
from rocreg.models.roc.cohort_summary import (
    describe_cohort,
)
from rocreg.models.roc.collection import CurveCollection
from rocreg.models.roc.comparison_summary import MAX_LISTED_PAIRS, count_compared_curves, uses_delong
from rocreg.models.roc.layout import MAX_LISTED_CURVES
from rocreg.models.roc.summary import describe_directions, describe_variance_method
from rocreg.results import descriptions
from rocreg.results.descriptions import join_with_and

_MAX_DESCRIBED_MODELS = 6


def _describe_control_models(collection: CurveCollection) -> list[str]:
    sentences = list(dict.fromkeys(report.describe_placements() for report in collection.reports.values()))
    if (excess := len(sentences) - _MAX_DESCRIBED_MODELS) > 0:
        sentences[_MAX_DESCRIBED_MODELS:] = [
            f"The other {format_count(excess, 'control model')} followed the same rules."
        ]
    if sentences and collection.by:
        sentences.append("Each subgroup had its own control model.")
    return sentences


def _describe_intervals(collection: CurveCollection) -> str:
    if collection.uses_wald:
        return "Intervals were the estimate plus and minus a normal multiple of its standard error."
    design = "" if collection.sample.design.is_simple else " at the design's effective sample size"
    return (
        "Intervals for areas used the t distribution on the logit scale. Those for the sensitivity and "
        f"specificity of a given cut-off, and its predictive values in the sample, were Wilson's{design}; "
        "for points on the curve, Wilson's score test was averaged over the binomial uncertainty of the "
        "cut-off. Any test against a given value inverted its interval."
    )


def _describe_missing_markers(collection: CurveCollection) -> str:
    counts, unit = collection.missing_counts, "observation" if collection.sample.options.freq else "row"
    phrases = [f"{label} in {format_count(count, unit)}" for label, count in counts.items()]
    if len(phrases) > MAX_LISTED_CURVES:
        phrases = [f"{len(phrases):,} markers in up to {format_count(max(counts.values()), unit)}"]
    missing = join_with_and(phrases)
    return f"Each marker was analysed on its own complete rows; values were missing for {missing}."


def build_methods_sentences(collection: CurveCollection) -> list[str]:
    """Return the whole methods paragraph of `collection`."""
    labels, sample, has_missing = collection.labels, collection.sample, bool(collection.missing_counts)
    names = join_with_and(labels) if len(labels) <= MAX_LISTED_CURVES else f"{len(labels):,} markers"
    curves = "ROC curves" if len(collection.series) > 1 else "ROC curve"
    if collection.is_adjusted:
        curves = f"covariate-adjusted {curves} (Janes and Pepe 2009)"
        statistic = "one minus the cases' mean placement value"
    else:
        curves = f"empirical {curves}"
        statistic = (
            f"the {'weighted ' if sample.options.weights or sample.weighting else ''}Mann-Whitney statistic"
        )
    if collection.horizons:
        curves = f"time-dependent {curves}"
    subgroups = f" in each subgroup of {collection.by}" if collection.by else ""
    sentences = [
        f"We estimated the {curves} of {names} ({describe_directions(collection)}){subgroups}.",
        *_describe_control_models(collection),
        f"The area under the curve (AUC) was {statistic}, with ties counted as one half.",
        "A result at or beyond a cut-off counted as positive.",
        descriptions.describe_variance(
            sample.build_variance_estimator(),
            collection.batches[0][1].auc,
            describe_variance_method(collection),
        ),
        _describe_intervals(collection),
        describe_best_threshold(collection.series),
    ]
    if has_missing:
        sentences.append(_describe_missing_markers(collection))
    if len(labels) > 1:
        test = "DeLong's paired test" if uses_delong(collection) else "paired Wald tests"
        sentences.append(f"Markers were compared on their common rows by {test}.")
    if collection.by:
        sentences.append(
            "Subgroups were domains of the one sample, and any comparison of them was by a Wald test."
        )
    curve_count, pair_count = count_compared_curves(collection)
    if pair_count and not collection.uses_wald:
        paired = "Tango's (1998) score interval, whose test is McNemar's"
        method = paired if len(labels) > 1 else "Newcombe's (1998) hybrid score interval"
        sentences.append(f"Any comparison of rates at given cut-offs used {method}.")
    if pair_count:
        sentences.append("Tests were two-sided unless stated otherwise.")
    if curve_count > 2:
        sentences.append("Equality of all the AUCs was tested by a joint Wald test.")
    if 1 < pair_count <= MAX_LISTED_PAIRS:
        sentences.append("Pairwise p-values were adjusted by Holm's method.")
    if collection.horizons and not collection.is_adjusted:
        sentences.append(
            "Concordance was Uno's, truncated at the horizon and under the same censoring model."
        )
    return sentences + (
        describe_cohort(collection)
        if sample.weighting
        else descriptions.describe_sample(sample, not has_missing)
    )
