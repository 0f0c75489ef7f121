"""Weight models that are refitted to many replicates at once."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from rocreg import roc
from rocreg.inference.bootstrap import Resampler, evaluate_cohort_replicates
from tests.cohorts.cohort_data import build_cohort

SURVIVAL = {"formula": "Surv(time, status) ~ y", "case": 1, "horizon": 3}
KEYWORDS = [
    SURVIVAL,
    SURVIVAL | {"censoring": "~ 1"},
    SURVIVAL | {"censoring": "~ y + age + sex"},
    {"formula": "D ~ y", "verification": "~ y + sex"},
]


def draw_replicate_weights(keywords):
    cohort = build_cohort()
    cohort["D"] = (cohort.status == 1).astype(float).where((cohort.y > 3) | (cohort.w > 1))
    design = roc(data=cohort, weights="w", **keywords)._sample.design
    return design, Resampler.from_design(design.cohort).draw_weights(np.random.default_rng(0), 6)


@pytest.mark.parametrize("keywords", KEYWORDS)
def test_batch_equals_separate_fits(keywords):
    design, weights = draw_replicate_weights(keywords)
    expected = [design.convert_resampled_weights(replicate) for replicate in weights]
    assert_allclose(design.convert_resampled_weights(weights), expected, rtol=1e-7)


@pytest.mark.parametrize("keywords", KEYWORDS)
def test_failed_replicates_do_not_affect_their_batch(keywords):
    design, weights = draw_replicate_weights(keywords)
    expected = design.convert_resampled_weights(weights)
    weights[1, design.cohort_rows[design.cases]] = 0
    weights[4] = np.nan
    expected[[1, 4]] = np.nan
    assert_allclose(evaluate_cohort_replicates(design, np.copy, weights), expected, rtol=1e-7)
