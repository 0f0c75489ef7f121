"""Simulated studies, the analyses to run on them, and their result tables."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st

import rocreg

MARKERS = ["y", "y2", "y3"]
RESULT_COLUMNS = ["estimate", "std_error", "conf_low", "conf_high", "p_value", "sensitivity", "specificity"]
PROFILES = pd.DataFrame({"age": [48.0, 56.0], "sex": ["F", "M"], "site": ["b", "a"]})
RECORDING_FUNCTIONS = {
    "exact": lambda y: y,
    "rounded": lambda y: np.round(y, 1),
    "ratings": lambda y: np.clip(np.round(y), 9, 13),
    "detection limit": lambda y: np.maximum(y, 10),
}
DESIGNS = [
    {},
    {"weights": "w"},
    {"cluster": "id"},
    {"weights": "w", "cluster": "id", "survey_strata": "area"},
]


def build_seeded_settings(example_count):
    return settings(
        max_examples=example_count,
        derandomize=True,
        deadline=None,
        database=None,
        phases=[Phase.generate],  # shrinking a seed does not simplify a study
        suppress_health_check=list(HealthCheck),
    )


def simulate_study(seed, case_count, control_count, recording="exact"):
    """Three replicates of one positive marker, a second marker `z`, covariates and design columns."""
    rng, row_count = np.random.default_rng(seed), case_count + control_count
    is_case = rng.permutation(np.arange(row_count) < case_count)
    age, is_male = rng.integers(35, 70, row_count), rng.random(row_count) < 0.5
    true_values = 10 + 0.02 * (age - 50) + 0.3 * is_male + is_case + rng.normal(size=row_count)
    cluster = rng.permutation(row_count) // 3
    return pd.DataFrame(
        {
            name: RECORDING_FUNCTIONS[recording](true_values + rng.normal(0, 0.4, row_count))
            for name in MARKERS
        }
        | {
            "z": RECORDING_FUNCTIONS[recording](10 + 0.6 * is_case + rng.normal(size=row_count)),
            "D": is_case.astype(int),
            "age": age,
            "sex": np.where(is_male, "M", "F"),
            "site": rng.choice(list("abc"), row_count),
            "id": cluster,
            "area": cluster % 2,
            "w": rng.uniform(0.5, 3, row_count),
            "n": rng.integers(0, 4, row_count),
        }
    )


@dataclass(frozen=True)
class Model:
    function: str
    formula: str
    keywords: dict = field(default_factory=dict)
    is_rank_invariant: bool = False  # the results depend only on the marker's ranks


MODELS = [
    Model("roc", "D ~ y + z", is_rank_invariant=True),
    Model("roc", "D ~ y", {"by": "sex"}, is_rank_invariant=True),
    Model("roc", "D ~ y", {"adjust": "sex", "placement": "stratified"}, is_rank_invariant=True),
    Model("roc", "D ~ y + z", {"adjust": "age + sex"}, is_rank_invariant=True),
    Model("rocglm", "y ~ age + sex", is_rank_invariant=True),
    Model(
        "rocglm",
        "y ~ sex",
        {"placement": "stratified", "link": "logit", "slope": "sex"},
        is_rank_invariant=True,
    ),
    Model("rocglm", "y ~ age", {"control_model": "1", "grid": "observed"}, is_rank_invariant=True),
    Model(
        "rocglm", "y ~ site", {"control_model": "1", "baseline": "free", "grid": 7}, is_rank_invariant=True
    ),
    Model("rocglm", "y ~ age", {"placement": "ordinal", "link": "cloglog"}, is_rank_invariant=True),
    Model("rocglm", "y ~ age + site", {"placement": "normal", "scale": "age"}),
    Model("rocglm", "y ~ age", {"placement": "quantile"}),
    Model("aucreg", "y ~ age + site", is_rank_invariant=True),
    Model("aucreg", "y ~ site", {"placement": "stratified", "link": "identity"}, is_rank_invariant=True),
    Model("aucreg", "y ~ age + sex", {"method": "pairs"}, is_rank_invariant=True),
    Model(
        "aucreg",
        "y ~ age",
        {"method": "pairs", "caliper": {"age": 5}, "link": "probit"},
        is_rank_invariant=True,
    ),
    Model("inducedroc", "y ~ age + site"),
    Model("inducedroc", "y ~ age + site", {"errors": "normal"}),
    Model("inducedroc", "y ~ ns(age, 2) + sex", {"errors": "empirical", "scale": "sex"}),
    Model("inducedroc", "y ~ age", {"transform": "boxcox"}),
    Model("correctedroc", "D ~ cbind(y, y2, y3)"),
    Model("correctedroc", "D ~ y", {"icc": 0.8}),
    Model("correctedroc", "D ~ cbind(y, y2)", {"transform": "identity"}),
    Model("maxauc", "D ~ y + z"),
    Model("maxauc", "D ~ y + z", {"adjust": "sex"}),
    Model("maxauc", "D ~ y + z + sex", {"method": "logistic"}),
]
FUNCTIONS = list(dict.fromkeys(model.function for model in MODELS))


@dataclass(frozen=True, eq=False)
class Analysis:
    model: Model
    simulation_arguments: tuple  # the arguments of simulate_study(), to reproduce a failure
    keywords: dict
    data: pd.DataFrame = field(repr=False)
    at: pd.DataFrame = field(repr=False)

    def apply_change(self, transform=lambda table: table, **keywords):
        """Return a copy with `transform` applied to `data` and `at`, and with `keywords` added."""
        return replace(
            self, data=transform(self.data), at=transform(self.at), keywords=self.keywords | keywords
        )

    def fit(self):
        model = self.model
        return getattr(rocreg, model.function)(model.formula, self.data, **(model.keywords | self.keywords))

    def get_at_keyword(self, method):
        """Return the `at=` keyword if `method` accepts it, and otherwise no keywords."""
        model = self.model
        if model.formula.startswith("D"):  # status ~ markers: only an adjusted threshold has covariates
            has_at = method == "threshold" and "adjust" in model.keywords
        else:
            has_at = method not in ("anova", "checks")
        return {"at": self.at} if has_at else {}

    def collect_tables(self):
        """Return each query's table, or None where it raises a RocregError."""
        try:
            fit = self.fit()
        except rocreg.RocregError:
            return {"fit": None}
        tables = {}
        for name, (method, keywords) in QUERIES_BY_NAME.items():
            if hasattr(fit, method):
                try:
                    tables[name] = getattr(fit, method)(**keywords, **self.get_at_keyword(method))
                except rocreg.RocregError:
                    tables[name] = None
        return tables


QUERIES_BY_NAME = {
    "auc": ("auc", {}),
    "sensitivity": ("roc", {"fpr": [0.1, 0.37]}),
    "false positives": ("roc", {"tpr": 0.7}),
    "partial area": ("pauc", {"fpr": (0, 0.3)}),
    "threshold": ("threshold", {"fpr": 0.2}),
    "difference": ("compare", {}),
    "terms": ("anova", {}),
    "checks": ("checks", {}),
}


def build_analysis_strategy(function, predicate=lambda model: True):
    """Return a strategy for analyses by `function` whose model satisfies `predicate`."""

    def build_analysis(model, seed, case_count, control_count, recording, design):
        simulation_arguments = seed, case_count, control_count, recording
        return Analysis(model, simulation_arguments, design, simulate_study(*simulation_arguments), PROFILES)

    rejects_ties = function in ("inducedroc", "correctedroc")
    return st.builds(
        build_analysis,
        st.sampled_from([model for model in MODELS if model.function == function and predicate(model)]),
        st.integers(0, 10_000),
        st.integers(40, 70),
        st.integers(40, 130),
        st.sampled_from(list(RECORDING_FUNCTIONS)[: 2 if rejects_ties else None]),
        st.sampled_from(DESIGNS),
    )


def assert_tables_equal(expected, actual, skip=()):
    """Assert that the same queries are rejected, and that the others agree to the convergence tolerance."""
    assert {name: table is None for name, table in expected.items()} == {
        name: table is None for name, table in actual.items()
    }
    for name, table in expected.items():
        if table is not None and name not in skip:
            for column in table.columns.intersection(RESULT_COLUMNS):
                pair = (np.asarray(column_table[column], float) for column_table in (actual[name], table))
                np.testing.assert_allclose(*pair, rtol=1e-4, atol=1e-5, err_msg=f"{name}: {column}")
