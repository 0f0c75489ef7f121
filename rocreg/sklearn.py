"""The maximum-AUC combination as a scikit-learn classifier. Needs ``pip install "rocreg[sklearn]"``."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from rocreg.errors import InputError
from rocreg.models.maxauc.data import read_estimator
from rocreg.models.maxauc.engine.panel import Panel
from rocreg.numerics.arrays import Floats, compute_linear_score


class MaxAUCClassifier(ClassifierMixin, BaseEstimator):
    """A linear classifier with the largest empirical AUC, from the same engine as `rocreg.maxauc`.

    Constant and redundant features get a coefficient of zero. The cut-off maximises Youden's index on the
    training data; `sklearn.model_selection.TunedThresholdClassifierCV` can choose another. As elsewhere in
    scikit-learn, every finite value is data: 999 is not treated as a missing-value code.

    Parameters
    ----------
    method : {"auc", "logistic"}, default "auc"
    fpr_max, tpr_min, steps, effort
        As in `rocreg.maxauc`.

    Attributes
    ----------
    classes_ : array of shape (2,)
        The second is the case.
    coef_ : array of shape (1, n_features)
        Scaled so that the training scores have a standard deviation of one.
    intercept_ : array of shape (1,)
        Minus the cut-off.
    apparent_auc_, upper_bound_, certified_
        As in the result of `rocreg.maxauc`.

    Examples
    --------
    >>> from rocreg import datasets
    >>> from rocreg.sklearn import MaxAUCClassifier
    >>> data = datasets.paper_study("logistic", 300, 300)
    >>> model = MaxAUCClassifier().fit(data[["Y1", "Y2"]], data.D)
    >>> round(model.apparent_auc_, 3), model.certified_
    (0.809, True)
    """

    def __init__(
        self,
        method: str = "auc",
        *,
        fpr_max: float = 1,
        tpr_min: float = 0,
        steps: int | None = None,
        effort: float = 1,
    ) -> None:
        self.method = method
        self.fpr_max = fpr_max
        self.tpr_min = tpr_min
        self.steps = steps
        self.effort = effort

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Find the combination of the columns of `X` that best ranks the second class above the first."""
        estimator = read_estimator(self.method, self.effort, self.fpr_max, self.tpr_min, self.steps)
        markers, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        if (target_type := type_of_target(labels)) != "binary":
            raise InputError(
                f"Only binary classification is supported. The type of the target is {target_type}."
            )
        weights = _read_weights(sample_weight, len(labels))
        self.classes_ = np.unique(labels)
        cases, controls = (np.flatnonzero((labels == k) & (weights > 0)) for k in self.classes_[[-1, 0]])
        if len(self.classes_) < 2 or not (len(cases) and len(controls)):
            raise InputError("The data have weight in only one class; both cases and controls are needed.")
        rows = np.r_[cases, controls]
        panel = Panel(markers[rows], len(cases), weights[rows], np.zeros(len(rows), dtype=np.intp))

        combination = estimator.fit(panel)

        variance = np.cov(panel.compute_score(combination.coefficients), aweights=panel.weights, ddof=0)
        self.coef_ = combination.coefficients[None] / (np.sqrt(variance) or 1)
        self.intercept_ = np.array([-panel.find_youden_cutoff(panel.compute_score(self.coef_[0]))])
        self.apparent_auc_ = panel.compute_auc(self.coef_[0])
        self.upper_bound_ = combination.get_upper_bound(self.apparent_auc_)
        self.certified_ = self.upper_bound_ == self.apparent_auc_ and not estimator.region.is_restricted
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        """Return the score (n,) of `X` (n, features) minus the cut-off: positive for the second class."""
        check_is_fitted(self)
        markers = validate_data(self, X, dtype=np.float64, reset=False)
        return compute_linear_score(markers, self.coef_[0]) + self.intercept_

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the class (n,) of each row of `X` (n, features), by the sign of its decision function."""
        is_positive = self.decision_function(X) > 0
        return self.classes_[is_positive.astype(int)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


def _read_weights(sample_weight: ArrayLike | None, row_count: int) -> Floats:
    weights = np.ones(row_count) if sample_weight is None else np.asarray(sample_weight, dtype=float)
    if (
        weights.shape != (row_count,)
        or not np.all(np.isfinite(weights) & (weights >= 0))
        or not weights.any()
    ):
        raise InputError(
            "sample_weight needs one finite weight for each row: none negative, and not all zero."
        )
    return weights
