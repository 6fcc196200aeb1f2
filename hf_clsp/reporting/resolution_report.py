"""What resolved labels add to report.html."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hf_clsp.core.beliefs import Beliefs
from hf_clsp.core.columns import UNKNOWN_LABEL
from hf_clsp.core.errors import listing
from hf_clsp.core.wording import counted, share_in_words
from hf_clsp.plumbing.previews import shorten
from hf_clsp.reporting.charts import Series, bar_chart, line_chart, percent
from hf_clsp.reporting.report import Caveat, Charts, Figure, Findings, NextStep, RowList, Share, Table, first_of
from hf_clsp.reporting.row_lists import MOST_ROWS, Column, RowLister

_MOST_VOTERS, _MOST_CLASSES = 20, 15
# With fewer votes, a voter's accuracy is mostly chance.
_FEWEST_VOTES = 10
_MANY_OVERRULED = 0.25
_FEWEST_LABELS_FOR_A_CURVE, _CURVE_STEPS = 30, 20
_ROWS_TO_AUDIT, _MOST_ROWS_TO_REVIEW = 200, 200


@dataclass(frozen=True, eq=False)
class ResolutionReport:
    lister: RowLister
    labels: np.ndarray
    confidences: np.ndarray
    beliefs: Beliefs
    majority: np.ndarray
    overruled: np.ndarray
    outside: np.ndarray
    # Whether a person's answer decides each row.
    is_checked: np.ndarray
    # Those of `resolve --json`.
    metrics: Mapping[str, Any]
    voters: Sequence[Mapping[str, Any]]
    # What the labels came from, to follow "from".
    sources: str
    calibration_lines: Sequence[str]
    warnings: Sequence[str]
    edited: bool

    def findings(self) -> Findings:
        return Findings(
            self._sentences(),
            self._figures(),
            [" ".join(self.calibration_lines)],
            self._caveats(),
            self._steps(),
            self._row_lists(),
            voters=self._voters(),
            classes=[self._classes()],
            charts=[self._confidence()],
        )

    @property
    def _has_majority(self) -> bool:
        """Bare sets of several labels have none."""
        return self.lister.votes is not None or self.lister.sets.sizes.max() == 1

    def _sentences(self) -> list[str]:
        rows, classes = len(self.labels), len(self.lister.names)
        found = [f"Each of the {rows:,} rows got one label out of {classes:,} classes, chosen from {self.sources}."]
        if self._has_majority:
            found.append(f"In {counted(len(self.overruled), 'row')} it is not the label with the most votes.")
            found += [f"In {len(self.outside):,} of these, nobody proposed it."] * bool(self.outside.size)
        if self.metrics["accuracy"] is None:
            found.append("How many labels are right is not known, because no row has a true label to check against.")
        return found

    def _figures(self) -> list[Figure]:
        metrics, found = self.metrics, []

        def of_rows(title: str, count: int, what: str) -> Figure:
            return Figure(title, share_in_words(count / len(self.labels)), f"{counted(count, 'row')} {what}")

        if metrics["accuracy"] is None:
            found.append(Figure("Right labels", "unknown", "an audit measures this"))
        else:
            rows = metrics["labelled_rows"] or metrics["calibration"]["audited_rows"]
            where = f"of {rows:,} {'labelled' if metrics['labelled_rows'] else 'audited'} rows"
            baseline = "Right by majority vote" if self._has_majority else "Right by a random candidate"
            found.append(Figure("Right labels", f"{metrics['accuracy']:.1%}", where))
            found.append(Figure(baseline, f"{metrics['majority_accuracy']:.1%}", "of the same rows"))
        if self._has_majority:
            found.append(of_rows("Majority overruled", len(self.overruled), "got another label"))
        if self._has_majority or self.outside.size:
            found.append(of_rows("Outside the set", len(self.outside), "got a label that nobody proposed"))
        return found

    def _caveats(self) -> list[Caveat]:
        metrics, found = self.metrics, [Caveat("Warning", text) for text in self.warnings]
        if self.edited:
            text = "The rows or their labels were changed after resolving. The figures describe the data as it is now."
            found.append(Caveat("Edited data", text))
        if metrics["accuracy"] is not None and metrics["accuracy"] < metrics["majority_accuracy"]:
            text = "On the rows with a true label, the resolved labels are right less often than the majority's."
            found.append(Caveat("Worse than the majority", text))
        elif metrics["accuracy"] is None and len(self.overruled) > _MANY_OVERRULED * len(self.labels):
            text = f"{len(self.overruled) / len(self.labels):.0%} of the labels differ from the majority's."
            found.append(Caveat("Many overruled rows", f"{text} An audit shows which of the two is better."))
        names, sets = self.lister.names, self.lister.sets
        proposed = np.unique(sets.values[sets.sizes[sets.rows] < len(names)])
        if unused := [shorten(names[label], 60) for label in np.setdiff1d(proposed, self.labels)]:
            text = f"These were proposed, but no row got them as its label: {listing(unused, most=8)}."
            found.append(Caveat("Classes without a row", text))
        return found

    def _steps(self) -> list[NextStep]:
        rows = len(self.labels)
        to_review = min(max(rows // 10, 1), _MOST_ROWS_TO_REVIEW)
        text = "Correct the likeliest errors: let a person label the most doubtful rows."
        found = [NextStep(text, "review", f"--rows {to_review} --out review.html")] * (not self.is_checked.all())
        if not self.metrics["calibrated"]:
            text = "Measure the accuracy, and turn the confidence into a probability: let a person label random rows."
            found.append(NextStep(text, "audit", f"--rows {min(rows, _ROWS_TO_AUDIT)} --out audit.html"))
        elif self.metrics["calibration"]["min_accuracy"] is None:
            text = "Mark the rows whose labels are at least 95% right, taken together."
            found.append(NextStep(text, "resolve", "--min-accuracy 0.95 --out accepted"))
        found.append(NextStep("Train a model on the resolved labels.", "train", "--out model"))
        return [*found, NextStep("Or write the labels to a table.", "export", "--out labels.csv")]

    def _row_lists(self) -> list[RowList]:
        """Each has its most doubtful rows first. A row that a person answered needs no second look."""
        lister = self.lister
        open_rows = np.argsort(self.confidences, kind="stable")
        open_rows = open_rows[~self.is_checked[open_rows]]
        is_outside, is_overruled = (np.isin(open_rows, rows) for rows in (self.outside, self.overruled))

        columns: dict[str, Column] = {"Resolved label": lister.label_in(self.labels)}
        if self.metrics["calibrated"]:
            columns["Chance that it is right"] = lambda row: Share(float(self.confidences[row]))
        lists = [
            (
                "Rows where the majority was overruled",
                "Here a label that had some votes, but not the most, won. The most doubtful come first.",
                open_rows[is_overruled & ~is_outside],
                columns,
            ),
            (
                "Labels that nobody proposed",
                "These labels got no vote at all: they are outside the row's set. The most doubtful come first.",
                open_rows[is_outside],
                columns,
            ),
            (
                "Other doubtful rows" if np.any(is_overruled | is_outside) else "The most doubtful rows",
                "These have the lowest confidence.",
                open_rows[~is_overruled & ~is_outside][:MOST_ROWS],
                columns | {"Second choice": self._second_choice},
            ),
        ]
        return [lister.list_of(*each) for each in lists if each[2].size]

    def _second_choice(self, row: int) -> str:
        others = self.beliefs.labels[row][
            (self.beliefs.values[row] > 0) & (self.beliefs.labels[row] != self.labels[row])
        ]
        return shorten(self.lister.names[others[0]], 50) if others.size else ""

    def _voters(self) -> list[Table]:
        """Of many voters, those with the most votes, who matter most. Among them the least accurate come first."""
        if not any(voter["name"] is not None for voter in self.voters):
            return []
        shown = sorted(
            self.voters[:_MOST_VOTERS], key=lambda voter: (voter["votes"] < _FEWEST_VOTES, voter["accuracy"])
        )
        rows: list[list[str | int | Share]] = [
            [
                "(no name)" if voter["name"] is None else shorten(voter["name"], 60),
                *(voter["votes"], Share(voter["accuracy"]), shorten("; ".join(voter["habits"]), 200)),
            ]
            for voter in shown
        ]
        intro = (
            "The accuracy is estimated without true labels, and tends to be too high. The least accurate come first."
        )
        intro += f" {first_of(len(rows), len(self.voters), 'voters: those with the most votes')}"
        return [Table("How reliable each voter seems", intro, ["Voter", "Votes", "Estimated accuracy", "Habits"], rows)]

    def _classes(self) -> Table:
        names, truth = self.lister.names, self.lister.true_labels

        def count(labels: np.ndarray) -> np.ndarray:
            return np.bincount(labels[labels != UNKNOWN_LABEL], minlength=len(names))

        resolved, by_majority = count(self.labels), count(self.majority)
        gained, lost = count(self.labels[self.overruled]), count(self.majority[self.overruled])
        columns: dict[str, Column] = {"Class": lambda label: shorten(names[label], 60)}
        columns["Rows"] = lambda label: int(resolved[label])
        if self._has_majority:
            columns["Rows by majority vote"] = lambda label: int(by_majority[label])
            columns["Gained by overruling"] = lambda label: int(gained[label])
            columns["Lost by overruling"] = lambda label: int(lost[label])
        # Where only an audit gave true labels, its answers decide their own rows, and all would look right.
        known = np.where(self.is_checked, UNKNOWN_LABEL, truth)
        if (labelled := count(known)).any():
            right = count(known[known == self.labels])
            columns["Labelled rows that got it right"] = lambda label: Share.of(right[label], labelled[label])
        order = np.lexsort((-resolved, -(gained + lost)))[:_MOST_CLASSES].tolist()
        intro = f"The classes that {'changed most' if self._has_majority else 'have the most rows'} come first. "
        cells = [[column(label) for column in columns.values()] for label in order]
        return Table("Rows in each class", intro + first_of(len(order), len(names), "classes"), list(columns), cells)

    def _confidence(self) -> Charts:
        confidences, is_calibrated = self.confidences[~self.is_checked], self.metrics["calibrated"]
        if not confidences.size:
            return Charts("Confidence", ["A person's answer decides every row."])
        shares = np.histogram(confidences, bins=10, range=(0, 1))[0] / len(confidences)
        bins = [f"{low / 10:g}\N{EN DASH}{(low + 1) / 10:g}" for low in range(10)]
        title = "Chance that the label is right" if is_calibrated else "Confidence (only a ranking)"
        charts = [bar_chart(bins, {"rows": shares.tolist()}, x_title=title, y_title="Share of rows")]
        notes = ["How sure the labels are, in the rows that no person answered."]
        notes += ["A high confidence does not promise a right label."] * (not is_calibrated)

        truth = self.lister.true_labels
        rows = np.flatnonzero((truth != UNKNOWN_LABEL) & ~self.is_checked)
        if len(rows) >= _FEWEST_LABELS_FOR_A_CURVE:
            rows = rows[np.argsort(-self.confidences[rows], kind="stable")]
            right = np.cumsum(self.labels[rows] == truth[rows])
            ends = [len(rows) * step // _CURVE_STEPS for step in range(1, _CURVE_STEPS + 1)]
            line = Series("accuracy", [(end / len(rows), right[end - 1] / end) for end in ends])
            x_title = "Share of the rows, the most confident first"
            charts.append(line_chart([line], x_title=x_title, y_title="Right labels among them", y_format=percent))
        return Charts("Confidence", [" ".join(notes)], charts)
