"""Simulated studies whose true curves, areas and thresholds are known.

A latent value is standard normal in controls; in cases it is such that
link(ROC(t | z)) = intercept(z) + SLOPE link(t). The marker is a control mean plus a control scale times an
increasing function of it, so the true ROC curve is the same whatever the marker's shape.
"""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import optimize, special, stats

SLOPE = 0.9
RATING_CUTS = np.array([-0.5, 0.3, 1.0, 1.7])
SHAPES = {
    "normal": lambda z: z,
    "skewed": lambda z: (np.exp(0.6 * z) - 1) / 0.8,
    "long-tailed": lambda z: np.exp(2 * z),
    "heavy-tailed": lambda z: stats.t.ppf(special.ndtr(z).clip(1e-15, 1 - 1e-15), 4) / np.sqrt(2),
}
RECORDING_FUNCTIONS = {  # applied to a normal marker, after the covariate effects
    "ratings": lambda y: 1 + np.digitize(y, RATING_CUTS),
    "ceiling": lambda y: np.minimum(y, 2.0),
    "detection limit": lambda y: np.maximum(y, -0.4),
    "90% of controls undetectable": lambda y: np.maximum(y, 1.6),
    "lognormal with a log SD of 1.3": lambda y: np.exp(1.3 * y),
    "lognormal with a log SD of 2": lambda y: np.exp(2 * y),
}
LINKS = {
    "probit": (special.ndtri, special.ndtr),
    "logit": (special.logit, special.expit),
    "cloglog": (lambda p: np.log(-np.log1p(-p)), lambda eta: -np.expm1(-np.exp(np.minimum(eta, 50)))),
}
RATES = (np.arange(20_000) + 0.5) / 20_000


@dataclass(frozen=True)
class Scenario:
    """Columns: D, y, x (continuous), g (0 or 1), centre, id (the cluster) and w (the weight)."""

    cases: int = 100
    controls: int = 100
    auc: float = 0.8  # at x = 0
    marker: str = "normal"  # a key of SHAPES or of RECORDING_FUNCTIONS
    control: str = "linear"  # "curved", "spread", or "flat" for no covariate effect on controls
    effect: float = 0.3  # of x on the curve; g has none
    centres: int = 0  # each shifts the marker
    cluster_size: int = 1  # rows in each cluster, correlated 0.5; `cases` and `controls` count clusters
    weighted: bool = False
    link: str = "probit"
    shift: float = 0.0  # of x in cases, in standard deviations

    def __str__(self):
        labels = {
            "auc": f"AUC {self.auc}",
            "marker": self.marker,
            "control": {"spread": "unequal spread", "curved": "curved controls"}.get(self.control),
            "centres": f"{self.centres} strata",
            "cluster_size": f"clusters of {self.cluster_size}",
            "weighted": "unequal weights",
            "shift": f"cases' x {self.shift} SD higher",
        }
        changed_labels = [
            labels.get(field.name) for field in fields(self) if getattr(self, field.name) != field.default
        ]
        return ", ".join([f"{self.cases:,}+{self.controls:,}", *filter(None, changed_labels)])

    @property
    def keywords(self):
        """The design keywords that an analysis of this scenario needs."""
        keywords = {"cluster": "id"} if self.cluster_size > 1 else {}
        return keywords | {"weights": "w"} if self.weighted else keywords

    @cached_property
    def intercept(self):
        forward, inverse = LINKS[self.link]
        return optimize.brentq(lambda a: inverse(a + SLOPE * forward(RATES)).mean() - self.auc, -9, 9)

    def compute_tpr(self, t, x=0.0):
        forward, inverse = LINKS[self.link]
        return inverse(self.intercept + self.effect * x + SLOPE * forward(t))

    def compute_area(self, x=0.0, fpr_max=1.0):
        return self.compute_tpr(RATES * fpr_max, x).mean() * fpr_max

    def to_marker(self, latent, x, g, shift=0.0):
        means = {"flat": 0 * x, "curved": 0.5 * x + 0.3 * x**2 + 0.4 * g * x + 0.3 * g}
        mean = shift + means.get(self.control, 0.5 * x + 0.3 * g)
        spread = np.exp(0.3 * x + 0.3 * g) if self.control == "spread" else 1.0
        y = mean + spread * SHAPES.get(self.marker, SHAPES["normal"])(latent)
        return RECORDING_FUNCTIONS.get(self.marker, SHAPES["normal"])(y)

    def compute_threshold(self, t, x=0.0, g=0):
        return float(self.to_marker(-special.ndtri(t), x, g))

    def simulate_data(self, rng):
        cluster_count, size = self.cases + self.controls, self.cluster_size
        cluster = np.repeat(np.arange(cluster_count), size)
        is_case, row_count = cluster < self.cases, len(cluster)
        x = (
            rng.normal(self.shift * (is_case - 0.5))
            if self.shift
            else rng.uniform(-np.sqrt(3), np.sqrt(3), row_count)
        )
        g, noise = (np.arange(cluster_count) % 2)[cluster], rng.normal(size=row_count)
        if size > 1:
            noise = (noise + rng.normal(size=cluster_count)[cluster]) / np.sqrt(2)
        forward, inverse = LINKS[self.link]
        placement = inverse((forward(special.ndtr(noise)) - self.intercept - self.effect * x) / SLOPE)
        latent = np.where(is_case, -special.ndtri(placement.clip(1e-15, 1 - 1e-15)), noise)
        centre = (np.arange(cluster_count) // 2 % max(self.centres, 1))[cluster]
        shift = rng.normal(0, 0.5, self.centres)[centre] if self.centres else 0.0
        weight = np.exp(rng.normal(0, 0.5, cluster_count))[cluster] if self.weighted else np.ones(row_count)
        y = self.to_marker(latent, x, g, shift)
        return pd.DataFrame(
            {"D": is_case.astype(int), "y": y, "x": x, "g": g, "centre": centre, "id": cluster, "w": weight}
        )
