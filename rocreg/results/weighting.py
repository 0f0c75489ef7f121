"""Descriptions of censoring and verification weights, for summaries and methods paragraphs."""

from rocreg.data.cohort import Weighting, WeightTerms
from rocreg.errors import format_count, format_value

_MAX_LISTED_MARKERS = 6


def label_survival_groups(weighting: Weighting, horizon: str) -> tuple[str, str]:
    """Define the cases and the controls of `weighting` at the time that `horizon` names."""
    controls = f"followed to {horizon} without {'any event' if weighting.has_competing_events else 'it'}"
    if weighting.has_competing_events:
        conjunction = "or with" if weighting.includes_competing_events else "so not with"
        controls += f", {conjunction} a competing event ({weighting.competing_label})"
    return f"{weighting.event_label} by {horizon}", controls


def format_weight_model(weighting: Weighting, markers: str = "") -> str:
    """Name the model of `weighting`; `markers` replaces the list of those that enter as normal scores."""
    terms = weighting.terms
    if terms == WeightTerms():
        return "the proportion verified" if weighting.horizon is None else "Kaplan-Meier's estimator"
    labels = terms.scored_markers
    markers = markers or (
        ", ".join(labels) if len(labels) <= _MAX_LISTED_MARKERS else f"{len(labels):,} markers"
    )
    predictors = [f"the normal scores of {markers}"] if labels else []
    predictors += [terms.terms_text] if terms.terms_text else []
    return f"a {'logistic' if weighting.horizon is None else 'Cox'} model in {' and in '.join(predictors)}"


def build_weights_fact(weighting: Weighting, markers: str = "") -> tuple[str, str]:
    """Name the weights and their model; `markers` is as in `format_weight_model`."""
    kind = "verification" if weighting.horizon is None else "remaining uncensored"
    return "Weights", f"inverse probability of {kind}, from {format_weight_model(weighting, markers)}"


def list_weighting_facts(weighting: Weighting) -> list[tuple[str, str]]:
    """Count the subjects who are neither cases nor controls, and describe the weights."""
    unobserved, facts = f"{weighting.unobserved_count:,} of {weighting.cohort_count:,}", []
    if weighting.has_competing_events:
        role = "among the controls" if weighting.includes_competing_events else "left out"
        facts.append(("Competing", f"{format_count(weighting.competing_count, 'event')} by then, {role}"))
    facts.append(
        ("Unverified", unobserved) if weighting.horizon is None else ("Censored", f"{unobserved} before then")
    )
    name, text = build_weights_fact(weighting)
    return [*facts, (name, f"{text}; the largest is {weighting.max_weight:,.2f}")]


def describe_weighting_counts(weighting: Weighting) -> str:
    """Return the sentence on the subjects whose status is not observed."""
    subjects = f"Of {weighting.cohort_count:,} observations, {weighting.unobserved_count:,}"
    largest = f"the largest weight was {weighting.max_weight:,.2f}"
    if weighting.horizon is None:
        return f"{subjects} had no verified status; {largest}."
    competing = ""
    if weighting.has_competing_events:
        competing = f" and {weighting.competing_count:,} had a competing event by then"
    return f"{subjects} were censored before time {format_value(weighting.horizon)}{competing}; {largest}."


def describe_weighting(weighting: Weighting, markers: str = "") -> list[str]:
    """Return the sentences on the weights' method; `markers` is as in `format_weight_model`."""
    model = format_weight_model(weighting, markers)
    if weighting.horizon is None:
        method = (
            "To correct for verification bias, verified subjects were weighted by the inverse of their "
            f"probability of verification, from {model}, assuming that the status was missing at random."
        )
    else:
        method = (
            "Cumulative cases and dynamic controls were weighted by the inverse of their probability of "
            f"remaining uncensored, from {model}."
        )
    sentences = [method, "Variances included the estimation of these weights."]
    if weighting.has_competing_events and not weighting.includes_competing_events:
        sentences.append("Subjects with a competing event by the horizon were not controls.")
    return sentences
