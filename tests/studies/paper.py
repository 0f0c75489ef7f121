"""Tables 1-5 and Figures 1-3 of Pepe, Cai and Longton: python -m tests.studies.paper [--publish]"""

import argparse
import warnings
import zlib
from functools import partial

import numpy as np
from joblib import Parallel, delayed

import rocreg
from rocreg.datasets import paper_study
from rocreg.models.maxauc.engine.panel import Panel
from rocreg.models.maxauc.engine.region import Region
from tests.publish import REFERENCE, format_markdown_table, publish_section
from tests.studies.paper_figures import draw_figures
from tests.studies.paper_printed import PRINTED, SIZES

POPULATION_SIZE = 500_000
REGION = Region(fpr_max=0.3)
BATCH_SIZE = 50

UNRESTRICTED = {"Logistic": {"method": "logistic"}, "AUC": {}}
RESTRICTED = {
    "Restricted logistic, `steps=2`": {"method": "logistic", "fpr_max": 0.3, "steps": 2},
    "Restricted logistic, `steps=10`": {"method": "logistic", "fpr_max": 0.3, "steps": 10},
    "Restricted logistic, default": {"method": "logistic", "fpr_max": 0.3},
    "Restricted AUC, `steps=2`": {"fpr_max": 0.3, "steps": 2},
    "Restricted AUC, default": {"fpr_max": 0.3},
}


def compute_auc(panel, score):
    return panel.estimate_concordance(score).value[0]


def compute_region_auc(panel, score):
    return compute_auc(panel.with_weights(panel.weights * REGION.compute_mask(panel, score)), score)


# Each table's model, its fits, and the measures of a fitted score in the population.
TABLES = {
    "table 1": ("logistic", UNRESTRICTED, {"AUC": compute_auc}),
    "table 2, H1": ("link1", UNRESTRICTED, {"AUC": compute_auc}),
    "table 2, H2": ("link2", UNRESTRICTED, {"AUC": compute_auc}),
    "table 3": ("interaction", UNRESTRICTED, {"AUC": compute_auc}),
    "table 4": ("mixture", UNRESTRICTED, {"AUC": compute_auc}),
    "table 5": (
        "mixture",
        RESTRICTED | UNRESTRICTED,
        {"AUC inside the region": compute_region_auc, "Rescaled partial AUC": REGION.compute_rescaled_pauc},
    ),
}


def fit_angles(model, fits, size, dataset_indices):
    """Return the angle of the coefficients for each of `dataset_indices` (rows) and `fits` (columns)."""
    angles = []
    with warnings.catch_warnings(action="ignore", category=rocreg.RocregWarning):
        for index in dataset_indices:
            data = paper_study(model, *size, seed=zlib.crc32(f"{model} {size}".encode()) + index)
            params = [rocreg.maxauc("D ~ Y1 + Y2", data, **keywords).params for keywords in fits.values()]
            angles.append([np.arctan2(beta["Y2"], beta["Y1"]) for beta in params])
    return angles


def evaluate_in_population(model, measure, angles):
    """Return `measure` at `angles`, interpolated from a grid on one large study, and (β₂, maximum)."""
    markers = paper_study(model, POPULATION_SIZE, POPULATION_SIZE)[["Y1", "Y2"]].to_numpy()
    panel = Panel(markers, POPULATION_SIZE, np.ones(len(markers)), np.zeros(len(markers), dtype=int))
    grid = np.unique(
        np.r_[np.linspace(angles.min(), angles.max(), 15), np.quantile(angles, np.linspace(0, 1, 31))]
    )
    values = np.array([measure(panel, markers @ [np.cos(angle), np.sin(angle)]) for angle in grid])
    return np.interp(angles, grid, values), (np.tan(grid[values.argmax()]), values.max())


def format_cell(values, digits):
    """Format the mean and (standard deviation) of `values`, each ± its Monte Carlo error."""
    sd, sqrt_count = values.std(ddof=1), np.sqrt(len(values))
    sd_error = np.square(values - values.mean()).std() / (2 * sd * sqrt_count)
    mean = f"{values.mean():.{digits}f} ± {sd / sqrt_count:.{digits}f}"
    return f"{mean} ({sd:.{digits}f} ± {sd_error:.{digits}f})"


def build_table(name, dataset_count, parallel):
    model, fits, measures = TABLES[name]
    batches = np.array_split(np.arange(dataset_count), max(1, dataset_count // BATCH_SIZE))
    fit = partial(fit_angles, model, fits)
    angles = np.array(
        [np.vstack(parallel(delayed(fit)(size, batch.tolist()) for batch in batches)) for size in SIZES]
    )
    evaluations = parallel(
        delayed(evaluate_in_population)(model, measure, angles) for measure in measures.values()
    )
    quantities = {"β₂": np.tan(angles)} | {
        label: values for label, (values, _) in zip(measures, evaluations, strict=True)
    }
    rows = []
    for quantity, values in quantities.items():
        for method_index, method in enumerate(fits):
            printed = PRINTED[name].get((quantity, method.partition(",")[0]), [""] * len(SIZES))
            cells = [
                format_cell(by_size[:, method_index], 3 if quantity == "β₂" else 4) for by_size in values
            ]
            rows.append(
                [quantity, method, *(text for pair in zip(cells, printed, strict=True) for text in pair)]
            )
    header = [
        "",
        "Method",
        *(text for cases, controls in SIZES for text in (f"{cases:,}+{controls:,}", "Printed")),
    ]
    maxima = "; ".join(
        f"{label} {value:.3f}, at β₂ = {coefficient:.2f}"
        for label, (_, (coefficient, value)) in zip(measures, evaluations, strict=True)
    )
    note = f"{dataset_count:,} data sets a cell. The best in the population: {maxima}."
    return f"{format_markdown_table(header, rows)}\n\n{note}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--datasets", type=int, default=1000)
    parser.add_argument("--jobs", type=int, default=None)
    parser.add_argument("--publish", action="store_true", help="write the tables and figures into paper.md")
    arguments = parser.parse_args()
    with Parallel(n_jobs=arguments.jobs) as parallel:
        for name in TABLES:
            text = build_table(name, arguments.datasets, parallel)
            print(f"\n{name}\n\n{text}", flush=True)
            if arguments.publish:
                publish_section("paper.md", name, text)
    if arguments.publish:
        draw_figures(REFERENCE / "paper_files")


if __name__ == "__main__":
    main()
