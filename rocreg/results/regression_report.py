"""The descriptions and checks of a regression's one or several markers."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np
import pandas as pd

from rocreg.curves.tables import format_cell
from rocreg.data.covariate_space import CovariateSpace
from rocreg.data.marker import Marker
from rocreg.data.marker_model import MARKER_FACTOR
from rocreg.data.marker_stack import MarkerStack, find_marker_pairs
from rocreg.data.options import check_choice
from rocreg.data.sample import AnalysisSample
from rocreg.errors import format_count
from rocreg.formula import Column, Encoder, Expression
from rocreg.formula.syntax import Call, parse_expression, quote_name
from rocreg.numerics.arrays import Floats, Ints
from rocreg.placement.control_model import ControlModel
from rocreg.placement.regression_data import ModelledMarker
from rocreg.placement.stacking_check import check_stacked_factors
from rocreg.render import numbers
from rocreg.render.blocks import Block, NoteBlock, TableBlock
from rocreg.results import descriptions
from rocreg.results.checks import CHECK_ALPHA, ModelCheck, build_check_fact, judge_tests
from rocreg.results.control_report import ControlReport
from rocreg.results.descriptions import Fact, join_with_and

_MAX_SUMMARY_DIFFERENCES = 18


@dataclass(frozen=True)
class RegressionReport:
    """`sample` has the rows with any of `markers`, and `marker_samples` those of each."""

    sample: AnalysisSample
    response: Expression
    markers: Sequence[Marker]
    marker_samples: Sequence[AnalysisSample]
    space: CovariateSpace
    controls: Sequence[ControlReport]  # one per marker, or none
    columns: dict[str, Column]  # the table's covariates that both groups have

    @classmethod
    def from_stack(
        cls, stack: MarkerStack, encoders: list[Encoder], markers: Sequence[ModelledMarker]
    ) -> Self:
        """Describe `stack`, given the coefficients' `encoders`, and any `markers` with control models."""
        data, models = stack.data, [each.control_model for each in markers]
        control_encoders = [encoder for model in models for encoder in model.encoders]
        space = stack.build_space(encoders + control_encoders, [name for m in models for name in m.variables])
        controls, alpha = [], CHECK_ALPHA / len(stack.calls)
        for each, model in zip(markers, models, strict=True):
            own_space = space
            if data.has_several_markers:
                own_space = CovariateSpace.from_sample(
                    data.table, each.sample, encoders + model.encoders, model.variables
                )
                del own_space.variables[MARKER_FACTOR]
            controls.append(
                ControlReport(model, each.sample, each.marker, own_space, data.case_only_variables, alpha)
            )
        omitted = (
            (*data.case_only_variables, MARKER_FACTOR)
            if data.has_several_markers
            else data.case_only_variables
        )
        return cls(
            data.sample,
            data.formula.response,
            [call.marker for call in stack.calls],
            [call.sample for call in stack.calls],
            space,
            controls,
            {name: data.table.get_column(name) for name in space.variables if name not in omitted},
        )

    @property
    def has_several_markers(self) -> bool:
        return len(self.markers) > 1

    @property
    def labels(self) -> list[str]:
        return [marker.label for marker in self.markers]

    @property
    def missing_counts(self) -> dict[str, int]:
        """The number of the sample's observations that lack each marker, where there are any."""
        total = self.sample.case_count + self.sample.control_count
        counts = (total - sample.case_count - sample.control_count for sample in self.marker_samples)
        return {label: count for label, count in zip(self.labels, counts, strict=True) if count}

    def order_variables(self, names: Collection[str]) -> list[str]:
        """Return the distinct `names` in the order of `space`, which has the factor `marker` first."""
        return [name for name in self.space.variables if name in names]

    def has_covariates(self, names: Collection[str]) -> bool:
        """Return whether the distinct variables `names` include any but the factor `marker`."""
        return len(names) > int(self.has_several_markers)

    def find_marker_indices(self, rows: pd.DataFrame) -> Ints:
        """Return the index (m,) in `markers` of each of `rows`, which are from `space.resolve_profiles`."""
        if not self.has_several_markers:
            return np.zeros(len(rows), dtype=np.intp)
        for label in rows[MARKER_FACTOR]:
            check_choice(MARKER_FACTOR, label, self.labels)
        return np.array([self.labels.index(label) for label in rows[MARKER_FACTOR]])

    def group_by_marker(self, rows: pd.DataFrame) -> dict[int, Ints]:
        """Return the indices in `rows` of each marker that occurs there, by its index in `markers`."""
        indices = self.find_marker_indices(rows)
        return {index: np.flatnonzero(indices == index) for index in np.unique(indices).tolist()}

    @cached_property
    def _stacking_checks(self) -> dict[str, ModelCheck]:
        """By factor. Stratified placements are unaffected by the levels' units."""
        if len(self.controls) != 1:
            return {}
        (control,), columns = (
            self.controls,
            {k: column[self.sample.rows] for k, column in self.columns.items()},
        )
        strata = control.model.variables if control.model.strata else ()
        factors = [
            name for name in columns if name not in strata and not self.space.variables[name].is_continuous
        ]
        tests = check_stacked_factors(columns, factors, control.marker.values, self.sample.design)
        return {name: judge_tests({f"units by {name}": test})[0] for name, test in tests.items()}

    @property
    def checks(self) -> list[ModelCheck]:
        """The control models' checks. With several markers, each one's `group` is its marker."""
        checks = [
            check._replace(group=control.marker.label) if self.has_several_markers else check
            for control in self.controls
            for check in control.checks
        ]
        return checks + list(self._stacking_checks.values())

    def list_marker_facts(self) -> list[Fact]:
        """State each marker's direction and, if some lack a marker, its numbers of cases and controls."""
        facts = [
            ("Direction", "; ".join(descriptions.build_direction_fact(each)[1] for each in self.markers))
        ]
        if self.missing_counts:
            facts.append(("Measured", "; ".join(self._list_sizes())))
        return facts

    def _list_sizes(self) -> list[str]:
        return [
            f"{label} in {format_count(sample.case_count, 'case')} and "
            f"{format_count(sample.control_count, 'control')}"
            for label, sample in zip(self.labels, self.marker_samples, strict=True)
        ]

    def list_control_facts(
        self, other_checks: Sequence[ModelCheck] = (), has_placements: bool = True
    ) -> list[Fact]:
        """Describe the control models, their placements if `has_placements`, and all checks."""
        facts = [control.build_model_fact() for control in self.controls]
        if has_placements:
            placements = [control.build_placement_fact() for control in self.controls]
            if len(set(placements)) > 1:
                pairs = zip(self.labels, placements, strict=True)
                placements = [(name, f"for {label}, {text}") for label, (name, text) in pairs]
            facts += dict.fromkeys(placements)
        if not self.has_several_markers:
            return facts + self.controls[0].list_check_facts([*self._stacking_checks.values(), *other_checks])
        checks = [*self.checks, *other_checks]
        return [*facts, build_check_fact(checks, preposition="for")] if checks else facts

    def describe_markers(self) -> str:
        """Return the markers and their directions, for a methods paragraph."""
        return join_with_and(map(descriptions.describe_marker, self.markers))

    def describe_stacking(self) -> list[str]:
        """Return the methods paragraph's sentences on fitting several markers at once."""
        if not self.has_several_markers:
            return []
        sentences = [
            f"The factor {MARKER_FACTOR} identifies the marker. Each marker was compared with the controls' "
            "values of that marker, and variances allowed for a subject's markers being correlated."
        ]
        if self.missing_counts:
            sentences.append(
                f"Each marker was analysed where it was measured: {'; '.join(self._list_sizes())}."
            )
        return sentences

    def describe_placements(self) -> str:
        """Return the methods paragraph's text on the placement values."""
        methods = (f"for {each.marker.label} {each.describe_method()}" for each in self.controls)
        # The text ends in a sentence on normal scores if its control model has them.
        control = max(self.controls, key=lambda each: each.model.placement_method.uses_normal_scores)
        return control.describe_placements(", and ".join(methods) if self.has_several_markers else "")

    def build_direction_notes(self, aucs: Sequence[float]) -> list[Block]:
        """Warn of each marker whose element of `aucs` is below 0.5."""
        if not self.has_several_markers:
            return descriptions.build_direction_notes(self.markers[0], aucs[0])
        return [
            note
            for marker, auc in zip(self.markers, aucs, strict=True)
            for note in descriptions.build_direction_notes(
                marker, auc, f" for {marker.label}", {marker.label: "lower" if marker.sign > 0 else "higher"}
            )
        ]

    def build_warning_blocks(
        self,
        names: Sequence[str],
        values: Floats,
        errors: Floats,
        refit: Callable[[int, ControlModel], Floats],
    ) -> list[Block]:
        """Report a sum of markers, markers stacked by hand, and each `ControlReport`'s warnings.

        `refit` returns the coefficients `names` under another control model for the marker at an index.
        `values` (k,) and `errors` (k,) are those of the fit.
        """
        blocks: list[Block] = []
        if _is_sum(self.response):
            text = (
                f"{self.response.label} is one marker, the sum. To compare the markers, write "
                f"cbind({', '.join(map(quote_name, self.response.variables))}) ~ {MARKER_FACTOR} * ..."
            )
            blocks.append(NoteBlock(text))
        for name in (name for name, check in self._stacking_checks.items() if check.has_failed):
            text = (
                f"The levels of {name} repeat the same subjects, and their controls' values differ. If they "
                "are different markers, they must not share a control model: these coefficients depend on "
                f"their units. Give each a column, and write cbind(a, b) ~ {MARKER_FACTOR} * ..."
            )
            blocks.append(NoteBlock(text))
        for index, control in enumerate(self.controls):
            subject = f" of {control.marker.label}" if self.has_several_markers else ""
            warnings = control.build_warning_blocks(names, values, errors, partial(refit, index), subject)
            blocks += [block for block in warnings if not (isinstance(block, NoteBlock) and block in blocks)]
        return blocks

    def build_difference_blocks(
        self, aucs: pd.DataFrame, compare: Callable[[], pd.DataFrame], alpha: float
    ) -> list[Block]:
        """Tabulate the differences between the markers' `aucs`, which `compare` returns for the same rows."""
        if not self.has_several_markers:
            return []
        profiles = aucs.iloc[:, : aucs.columns.get_loc("estimate")]
        first, second = np.triu_indices(len(profiles), 1)
        is_matched = find_marker_pairs(profiles)
        table, rows = compare(), []
        labels = profiles.pop(MARKER_FACTOR).tolist()
        if len(table) > _MAX_SUMMARY_DIFFERENCES:
            return [NoteBlock("compare() gives the differences between the markers.")]
        for one, other, row in zip(first[is_matched], second[is_matched], table.itertuples(), strict=True):
            estimate, *limits = numbers.format_at_precision(
                [row.estimate, row.conf_low, row.conf_high], row.std_error
            )
            cells = estimate, numbers.format_interval(*limits), numbers.format_p_value(row.p_value)
            profile = (format_cell(values.iloc[one]) for _, values in profiles.items())
            rows.append([labels[one], labels[other], *profile, *cells])
        rows.sort(key=lambda row: (labels.index(row[0]), labels.index(row[1])))
        header = ["First", "Second", *profiles, "Difference", numbers.format_confidence_level(alpha), "p"]
        return [TableBlock("Differences in area, first minus second", header, rows, len(header) - 3)]


def _is_sum(response: Expression) -> bool:
    if len(response.variables) < 2:
        return False
    tree = parse_expression(response.label).tree
    return isinstance(tree, Call) and tree.function == "+"
