import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score, roc_curve
from sklearn.utils.estimator_checks import parametrize_with_checks

from rocreg import datasets, maxauc
from rocreg.sklearn import MaxAUCClassifier


@parametrize_with_checks([MaxAUCClassifier(effort=0.01)])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_classifier_matches_maxauc_with_youden_cutoff():
    data = datasets.paper_study("mixture")
    markers, labels = data[["Y1", "Y2"]], data.D.map({0: "negative", 1: "positive"})
    model, fit = MaxAUCClassifier().fit(markers, labels), maxauc("D ~ Y1 + Y2", data)
    np.testing.assert_allclose(model.coef_[0] / model.coef_[0, 0], fit.params)
    assert model.certified_
    assert model.apparent_auc_ == pytest.approx(roc_auc_score(data.D, model.decision_function(markers)))
    fpr, tpr, _ = roc_curve(data.D, fit.predict())
    rates = np.equal(model.predict(markers), "positive").astype(float)
    assert rates[data.D == 1].mean() - rates[data.D == 0].mean() == pytest.approx((tpr - fpr).max())


@pytest.mark.parametrize("convert_markers", [np.asarray, pd.DataFrame])
def test_classifier_treats_999_as_data(convert_markers):
    data = datasets.paper_study("logistic", 60, 60)
    data.loc[0, "Y1"] = 999
    markers = convert_markers(data[["Y1", "Y2"]])
    model, expected = MaxAUCClassifier().fit(markers, data.D), maxauc("D ~ I(Y1) + Y2", data)
    np.testing.assert_allclose(model.coef_[0] / model.coef_[0, 0], expected.params)
    assert roc_auc_score(data.D, model.decision_function(markers)) == pytest.approx(expected.apparent_auc)
