"""Degenerate data, formulas and options for fuzz tests."""

import numpy as np
import pandas as pd

from rocreg.formula import make_column_expression
from tests.properties.analyses import PROFILES, RECORDING_FUNCTIONS, simulate_study

COLUMN_NAMES = [
    "blood sugar",
    "CA19.9",
    "class",
    "t",
    "fpr",
    "estimate",
    "marker",
    "first",
    "Größe",
    "a:b",
    "$x^{$",
]
COLUMN_NAMES += ["1", "it's", "a`b", "C", "x~y", "std_error", "scale", "sensitivity", "extrapolated"]
INVALID_VALUES = [None, True, 0, 1, -1, 2, 0.5, 1e-300, 1 - 1e-16, 10**30, np.nan, np.inf, "", " ", "y", "D"]
INVALID_VALUES += ["age", "sex", "~", "~ .", "~ y", "0.1", b"x", 1j, [], [0, 1], (0.2, 0.1), [[0.1]], ["sex"]]
INVALID_VALUES += [[None], {}, {"age": 0}, {"age": None}, {1: 2}, {0.1}, np.array([0.1, 0.2]), np.array(0.2)]
INVALID_VALUES += [pd.NA, PROFILES, len, pd.Series([0.1, 0.2], [5, 7]), np.float32(0.25), np.int64(30)]


def _replace_first(values, value):
    return values.mask(np.arange(len(values)) == 0, value)


# Each takes a numeric column and the table.
NUMERIC_MUTATIONS = {
    "constant": lambda x, d: 0 * x + 1,
    "constant in cases": lambda x, d: x.mask(d.D == 1, x.median()),
    "constant in controls": lambda x, d: x.mask(d.D == 0, x.median()),
    "constant in men": lambda x, d: x.mask(d.sex == "M", x.median()),
    "constant but for one": lambda x, d: _replace_first(0 * x + 1, 2),
    "the status": lambda x, d: d.D,
    "separated": lambda x, d: x + 100 * d.D,
    "separated in reverse": lambda x, d: x + 100 * (1 - d.D),
    "separated in men": lambda x, d: x + 100 * d.D * (d.sex == "M"),
    "two values": lambda x, d: x > x.median(),
    "three values": lambda x, d: np.ceil(3 * x.rank(pct=True)),
    "a line in age": lambda x, d: 2 * d.age + 1,
    "a copy": lambda x, d: d.y,
    "an outlier": lambda x, d: _replace_first(x * 1.0, 1e12),
    "huge": lambda x, d: x * 1e200,
    "tiny": lambda x, d: x * 1e-200,
    "far from zero": lambda x, d: x + 1e13,
    "skewed": lambda x, d: np.exp(20 * x.rank(pct=True)),
    "negative": lambda x, d: -1.0 * x,
    "half missing": lambda x, d: x.where(np.arange(len(x)) % 2 == 0),
    "missing in cases": lambda x, d: x.where(d.D == 0),
    "missing in controls": lambda x, d: x.where(d.D == 1),
    "missing": lambda x, d: x * np.nan,
    "ordered": lambda x, d: pd.cut(x.rank(pct=True), [0, 0.3, 0.6, 1], labels=["low", "mid", "high"]),
}
LABEL_MUTATIONS = {
    "one level": lambda x, d: "a",
    "a rare level": lambda x, d: _replace_first(x.astype(str), "rare"),
    "the status": lambda x, d: d.D.map({0: "a", 1: "b"}),
    "a level of cases": lambda x, d: x.astype(str).mask((d.D == 1) & (d.age > 55), "old"),
    "a level of controls": lambda x, d: x.astype(str).mask((d.D == 0) & (d.age > 55), "old"),
    "only for cases": lambda x, d: x.where(d.D == 1),
    "a copy": lambda x, d: d.sex,
    "an identifier": lambda x, d: [f"P{row}" for row in range(len(x))],
    "unused levels": lambda x, d: x.astype("category").cat.add_categories(["none"]),
    "markup": lambda x, d: "$\\" + x.astype(str) + "_{<b>",
}
RIGHT_SIDES = ["1", "{age}", "{sex}", "{age} + {sex}", "{age} * {sex}", "{site} * {sex}", "ns({age}, 3)"]
RIGHT_SIDES += ["poly({age}, 2) + {site}", "cut({age}, 3)", "I({age} > 50)", "{age}:{sex}", "{sex} / {age}"]
RIGHT_SIDES += ["factor({area}) + log({age})", "{age} + {z}", "C({site}, Sum)", "bs({age}, df=4)"]
RIGHT_SIDES += ["scale({age})"]
MARKER_TERMS = ["{y}", "{y} + {z}", "{y} + {z} + {age}", "log({y}) + I({z} > 10)", "{y} + {sex}", "{y} * {z}"]
MARKER_TERMS += ["{y} + {z}", "{y} + {y2}", "ns({y}, 2)", "{y} + {site}"]
REPLICATES = ["cbind({y}, {y2})", "cbind({y}, {y2}, {y3})", "cbind(log({y}), log({y2}))", "{y}"]

CONTROL_OPTIONS = {
    "control_model": RIGHT_SIDES,
    "placement": ["stratified", "linear", "normal", "ordinal", "quantile"],
    "scale": RIGHT_SIDES[:4],
    "direction": ["lower"],
    "support": ["all", "common"],
}
OPTIONS = {
    "roc": CONTROL_OPTIONS | {"adjust": RIGHT_SIDES, "by": ["sex", "site", "area"], "interval": ["wald"]},
    "rocglm": CONTROL_OPTIONS
    | {
        "link": ["logit", "log", "cloglog"],
        "baseline": ["free", ["1"], ["t"], ["1", "t", "t^2"], ["1", "qnorm(t)", "I(t > 0.5)"]],
        "slope": RIGHT_SIDES[:4],
        "grid": [1, 2, 3, 500, "observed", [0.1, 0.2], [1e-12, 0.5, 1 - 1e-12]],
        "fpr_range": [(0, 0.2), (0.9, 1), (0.3, 0.3001), (0, 1e-9)],
        "ties": ["above"],
    },
    "aucreg": CONTROL_OPTIONS | {"link": ["probit", "identity"], "method": ["pairs"] * 3},
    "inducedroc": {key: CONTROL_OPTIONS[key] for key in ("control_model", "scale", "direction", "support")}
    | {"errors": ["empirical", "normal"], "transform": ["boxcox"]},
    "correctedroc": {"direction": ["lower"], "transform": ["identity"]},
    "maxauc": {
        "method": ["logistic"],
        "anchor": ["z"],
        "fpr_max": [0.5, 0.01],
        "tpr_min": [0.5, 0.99],
        "adjust": ["{sex}", "{site} + {sex}", "factor({id})"],
        "effort": [1e-9, 0.1],
    },
}
SHARED_OPTIONS = {"cluster": ["id", "site"], "weights": ["w"], "freq": ["n"], "survey_strata": ["area"]}
SHARED_OPTIONS |= {"se": ["bootstrap", "analytic"], "missing": ["raise"]}
KNOWN_ERRORS = [{"icc": 0.7}, {"icc": 1}, {"theta": 0}, {"theta": 1e5}, {"error_sd": 0.3}, {"error_sd": 50}]
KNOWN_ERRORS += [{"subject": "person"}] * 3
CALIPERS = [None, {"age": 0}, {"age": 3}, {"age": np.inf}, {"age": 5, "z": 1}]


def draw_invalid_call(function, choose):
    """Return a description, formula, data and keywords for `function`. `choose` draws from a list."""
    recording = choose(list(RECORDING_FUNCTIONS)[: 2 if function in ("inducedroc", "correctedroc") else None])
    simulation_arguments = (
        choose(range(1000)),
        choose([60, 40, 25, 10, 6, 4, 2]),
        choose([90, 45, 25, 12, 6, 4, 2]),
        recording,
    )
    data, description = simulate_study(*simulation_arguments), [simulation_arguments]
    data["person"] = data.groupby("D").cumcount() // 2 * 2 + data.D
    original = data.copy()
    for _ in range(choose([0, 1, 1, 2])):
        name = choose(["y", "y", "y", "y2", "z", "age", "age", "w", "sex", "site", "id"])
        mutations = LABEL_MUTATIONS if name in ("sex", "site", "id") else NUMERIC_MUTATIONS
        mutation = choose(list(mutations))
        data[name] = mutations[mutation](original[name], original)
        description.append(f"{name}: {mutation}")
    renamed = {choose(["y", "age", "sex"]): choose(COLUMN_NAMES)} if choose([False, False, True]) else {}
    formula_texts = {name: make_column_expression(renamed.get(name, name)).formula_text for name in data}

    keywords = {"n_boot": 20}
    for choices in [OPTIONS[function]] * choose([0, 1, 1, 2, 3]) + [SHARED_OPTIONS] * choose([0, 0, 1, 2]):
        keyword = choose(list(choices))
        keywords[keyword] = choose(choices[keyword])
    if function in ("roc", "maxauc"):
        formula = "D ~ " + choose(MARKER_TERMS)
    elif function == "correctedroc":
        formula = "D ~ " + choose(REPLICATES)
        keywords |= {} if "cbind" in formula else choose(KNOWN_ERRORS)
    else:
        formula = choose(["{y}", "{y}", "{y}", "log({y})", "{y} - {z}"]) + " ~ " + choose(RIGHT_SIDES)
    if function == "roc" and keywords.keys() & {"placement", "scale"}:
        keywords["adjust"] = choose(RIGHT_SIDES)
    if keywords.get("method") == "pairs":
        keywords["caliper"] = choose(CALIPERS)
    keywords = {
        key: value.format(**formula_texts) if isinstance(value, str) else value
        for key, value in keywords.items()
    }
    keywords |= {"by": renamed[keywords["by"]]} if keywords.get("by") in renamed else {}
    return [*description, renamed], formula.format(**formula_texts), data.rename(columns=renamed), keywords
