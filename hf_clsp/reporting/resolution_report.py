"""What resolved labels add to report.html."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from hf_clsp.core.beliefs import Beliefs
from hf_clsp.core.columns import UNKNOWN_LABEL
from hf_clsp.core.errors import listing
from hf_clsp.core.wording import baseline_in_words, counted, share_in_words
from hf_clsp.dataset.previews import shorten
from hf_clsp.reporting.charts import Series, bar_chart, line_chart, percent
from hf_clsp.reporting.report import (
    Caveat,
    Cell,
    Charts,
    Figure,
    Findings,
    NextStep,
    RowList,
    Share,
    Table,
    Trouble,
    Verdict,
    fill_in_the_audit,
    quoted,
    ranked_table,
    share_of,
    total,
    worst_first,
)
from hf_clsp.reporting.row_lists import Column, RowLister

_FEWEST_LABELS_FOR_A_CLASS = 5
_MANY_OVERRULED, _NO_TROUBLE = 0.25, 0.99
_FEWEST_LABELS_FOR_A_CURVE, _CURVE_STEPS = 30, 20
_ROWS_TO_AUDIT, _MOST_ROWS_TO_REVIEW = 200, 200


@dataclass(frozen=True)
class _Accuracy:
    """The one measurement that the whole page gives."""

    of: Literal["all rows", "audited rows", "labelled rows"]
    rows: int
    ours: float
    majority: float


@dataclass(frozen=True, eq=False)
class ResolutionReport:
    lister: RowLister
    labels: np.ndarray
    confidences: np.ndarray
    beliefs: Beliefs
    # Whether anybody voted on each row.
    has_vote: np.ndarray
    overruled: np.ndarray
    outside: np.ndarray
    # Whether a person's answer decides each row.
    is_checked: np.ndarray
    # From a review or an audit, unlike trusted labels.
    has_sheet_answers: bool
    # Those of `resolve --json`.
    metrics: Mapping[str, Any]
    voters: Sequence[Mapping[str, Any]]
    # `Resolution.kind`.
    kind: str
    # What the labels came from, to follow "from".
    sources: str
    calibration_lines: Sequence[str]
    warnings: Sequence[str]
    edited: bool

    def findings(self) -> Findings:
        (voters, worst_voter), (classes, worst_class) = self._voters(), self._classes()
        return Findings(
            self._sentences(),
            self._verdict(),
            [*self._changes(), *worst_voter, *worst_class],
            self._figures(),
            [" ".join(self.calibration_lines)],
            self._caveats(),
            self._steps(),
            self._row_lists(),
            voters=voters,
            classes=[classes],
            charts=[self._confidence()],
        )

    @property
    def _has_majority(self) -> bool:
        return self.kind == "votes"

    @property
    def _has_given_labels(self) -> bool:
        return self.kind == "single labels"

    @property
    def _baseline(self) -> str:
        return baseline_in_words(self.kind)

    @cached_property
    def _truth(self) -> np.ndarray:
        """Without the rows that an answer decides, which would all look right."""
        return np.where(self.is_checked, UNKNOWN_LABEL, self.lister.true_labels)

    @cached_property
    def _accuracy(self) -> _Accuracy | None:
        metrics, audit = self.metrics, self.metrics["calibration"]
        labelled = metrics["labelled_rows"] * bool(np.any(self._truth != UNKNOWN_LABEL))
        has_all = labelled and np.all(self.lister.true_labels != UNKNOWN_LABEL)
        if audit["accuracy"] and not has_all:
            ours, majority = audit["accuracy"]["value"], audit["majority_accuracy"]["value"]
            return _Accuracy("audited rows", audit["audited_rows"], ours, majority)
        if not labelled:
            return None
        ours, majority = metrics["accuracy"], metrics["majority_accuracy"]
        return _Accuracy("all rows" if has_all else "labelled rows", labelled, ours, majority)

    def _verdict(self) -> Verdict:
        found, audit = self._accuracy, self.metrics["calibration"]
        if self.is_checked.all():
            before = f"Without the answers, {found.ours:.1%} of the labels were right." if found else ""
            return Verdict("A person answered every row.", before)
        if found is None:
            text = "No random sample was checked. Each row's confidence is only an estimate"
            return Verdict("Not measured yet.", f"{text}, and cannot see the mistakes that all the evidence shares.")
        baseline = f"With {self._baseline} it would be {found.majority:.1%}."
        if found.of == "all rows":
            text = "Every row has a true label to check against."
            text += " The audited rows are left out." * (found.rows < len(self.labels))
            return Verdict(f"{found.ours:.1%} of the labels are right.", f"{text} {baseline}")
        if found.of == "labelled rows":
            text = f"That is of {counted(found.rows, 'row')} that no audit drew, so the others may differ. {baseline}"
            return Verdict(f"{found.ours:.1%} of the labelled rows got the right label.", text)
        interval = f"{audit['accuracy']['low']:.0%} to {audit['accuracy']['high']:.0%}"
        text = f"An audit of {counted(found.rows, 'random row')} gives {interval}, with 95% confidence. {baseline}"
        text += f" Left blank and counted as wrong: {audit['blank_rows']:,}." * bool(audit["blank_rows"])
        if uncovered := audit["uncovered_rows"]:
            text += f" The audit does not cover the {counted(uncovered, 'row')} that came later."
        return Verdict(
            f"About {found.ours:.1%} of the labels are right{', or more' * bool(audit['blank_rows'])}.", text
        )

    def _changes(self) -> list[Trouble]:
        changed, given = len(self.overruled), int(self.has_vote.sum())
        text = f"{changed:,} of the {given:,} given labels {'was' if changed == 1 else 'were'} changed."
        return [Trouble(text, "summary" if self.is_checked[self.overruled].all() else "rows")] * self._has_given_labels

    def _sentences(self) -> list[str]:
        rows, classes = len(self.labels), len(self.lister.names)
        return [f"Each of the {rows:,} rows got one label out of {classes:,} classes, chosen from {self.sources}."]

    def _figures(self) -> list[Figure]:
        def of_rows(title: str, count: int, what: str) -> Figure:
            return Figure(title, share_in_words(count / len(self.labels)), f"{counted(count, 'row')} {what}")

        if accuracy := self._accuracy:
            where = f"of {accuracy.rows:,} {accuracy.of.removeprefix('all ')}"
            found = [Figure("Right labels", f"{accuracy.ours:.1%}", where)]
            found.append(Figure(f"Right by {self._baseline}", f"{accuracy.majority:.1%}", "of the same rows"))
        else:
            found = [Figure("Right labels", "not measured", "an audit measures this")]
        if self._has_given_labels:
            return [*found, of_rows("Changed", len(self.overruled), "got another label than they came with")]
        if self._has_majority:
            found.append(
                of_rows("Majority overruled", len(self.overruled), "got a label that did not have the most votes")
            )
        if self._has_majority or self.outside.size:
            found.append(of_rows("Outside the set", len(self.outside), "got a label that nobody proposed"))
        return found

    def _caveats(self) -> list[Caveat]:
        accuracy, found = self._accuracy, [Caveat("Little evidence", text) for text in self.warnings]
        if self.edited:
            text = "The rows or their labels were changed after resolving. The figures describe the data as it is now."
            found.append(Caveat("Edited data", text))
        if accuracy and round(accuracy.ours, 3) < round(accuracy.majority, 3):
            text = f"On the {accuracy.rows:,} rows that were measured, the resolved labels are right less often."
            found.append(Caveat(f"Worse than {self._baseline}", text))
        elif accuracy is None and len(self.overruled) > _MANY_OVERRULED * len(self.labels):
            text = f"{len(self.overruled) / len(self.labels):.0%} of the labels differ from {self._baseline}."
            title = "Many changed labels" if self._has_given_labels else "Many overruled rows"
            found.append(Caveat(title, f"{text} An audit shows which of the two is better."))
        names, sets = self.lister.names, self.lister.sets
        proposed = np.unique(sets.values[sets.sizes[sets.rows] < len(names)])
        if unused := [shorten(names[label], 60) for label in np.setdiff1d(proposed, self.labels)]:
            text = f"These were proposed, but no row got them as its label: {listing(unused, most=8)}."
            found.append(Caveat("Classes without a row", text))
        return found

    def _steps(self) -> list[NextStep]:
        rows, audit, accuracy, found = len(self.labels), self.metrics["calibration"], self._accuracy, []
        if audit["blank_rows"]:
            found.append(fill_in_the_audit(audit["blank_rows"]))
        if not self.is_checked.all():
            if audit["uncovered_rows"]:
                found.append(NextStep("Let the audit cover the new rows too.", "audit", "--out audit.html"))
            elif accuracy is None or accuracy.of == "labelled rows":
                text = "Measure the accuracy: let a person label random rows."
                found.append(NextStep(text, "audit", f"--rows {min(rows, _ROWS_TO_AUDIT)} --out audit.html"))
            to_review = min(max(rows // 10, 1), _MOST_ROWS_TO_REVIEW)
            text = "Correct the likeliest errors: let a person label the most doubtful rows."
            # One review comes before the audit, so that the audit measures the better labels.
            place = len(found) if self.has_sheet_answers or audit["audited_rows"] else 0
            found.insert(place, NextStep(text, "review", f"--rows {to_review} --out review.html"))
            if self.metrics["calibrated"] and audit["min_accuracy"] is None:
                text = "Mark the rows whose labels are at least 95% right, taken together."
                found.append(NextStep(text, "resolve", "--min-accuracy 0.95 --out accepted"))
        found.append(NextStep("Train a model on the resolved labels.", "train", "--out model"))
        return [*found, NextStep("Or write the labels to a table.", "export", "--out labels.csv")]

    def _row_lists(self) -> list[RowList]:
        """Each has its most doubtful rows first. A row that a person answered needs no second look."""
        lister = self.lister
        open_rows = np.argsort(self.confidences, kind="stable")
        open_rows = open_rows[~self.is_checked[open_rows]]
        chance = "Chance that it is right" + ", estimated" * (not self.metrics["calibrated"])
        columns: dict[str, Column] = {"Resolved label": lister.label_in(self.labels)}
        columns[chance] = lambda row: Share(float(self.confidences[row]))

        is_overruled, is_outside = (np.isin(open_rows, rows) for rows in (self.overruled, self.outside))
        order = " The most doubtful come first." + " Rows that a person answered are left out." * bool(
            self.is_checked.any()
        )
        found = []
        if (rows := open_rows[is_overruled & ~is_outside]).size:
            intro = f"In {counted(len(self.overruled), 'row')}, the label is not the one with the most votes."
            intro += f" In {len(self.outside):,} of them nobody proposed it; those are not in this list." * bool(
                self.outside.size
            )
            found.append(lister.list_of("Rows where the majority was overruled", intro + order, rows, columns))
        if (rows := open_rows[is_outside]).size:
            title, what = "Labels that nobody proposed", "is outside the row's set"
            if self._has_given_labels:
                title, what = "Changed labels", "is not the one that the row came with"
            intro = f"In {counted(len(self.outside), 'row')}, the label {what}."
            found.append(lister.list_of(title, intro + order, rows, columns))
        if (others := open_rows[~is_overruled & ~is_outside]).size:
            title = "Other doubtful rows" if found else "The most doubtful rows"
            columns["Second choice"] = lister.label_in(self._second_choices)
            found.append(lister.list_of(title, "The lowest confidence comes first.", others, columns))
        return found

    @cached_property
    def _second_choices(self) -> np.ndarray:
        is_other = (self.beliefs.values > 0) & (self.beliefs.labels != self.labels[:, None])
        firsts = self.beliefs.labels[np.arange(len(self.labels)), is_other.argmax(axis=1)]
        return np.where(is_other.any(axis=1), firsts, UNKNOWN_LABEL)

    def _voters(self) -> tuple[list[Table], list[Trouble]]:
        if self._has_given_labels or not any(voter["name"] is not None for voter in self.voters):
            return [], []
        names = ["(no name)" if voter["name"] is None else voter["name"] for voter in self.voters]
        votes, accuracies = (np.array([voter[key] for voter in self.voters]) for key in ("votes", "accuracy"))
        order, wrong = worst_first(votes * (1 - accuracies), votes), np.round(votes * (1 - accuracies))
        columns: dict[str, Callable[[np.ndarray], Cell]] = {
            "Votes": total(votes),
            "Estimated accuracy": _mean(accuracies * votes, votes),
            "Estimated wrong votes": total(wrong),
        }
        if any(voter["habits"] for voter in self.voters):
            columns["Habits"] = _words(lambda voter: shorten("; ".join(self.voters[voter]["habits"]), 200))
        intro = "The accuracy is estimated without true labels, and tends to be too high."
        worst, costliest = order[0], int(wrong.argmax())
        if wrong[costliest] > wrong[worst]:
            intro += f" The most wrong votes, about {wrong[costliest]:,.0f}, are from {quoted(names[costliest])}."
        intro += " The least accurate come first." * (len(order) > 1)
        table = ranked_table("How reliable each voter seems", intro, ("voter", "voters"), names, order, columns)
        text = (
            f"Voter {quoted(names[worst])} seems the worst: about {accuracies[worst]:.0%} right in "
            f"{counted(int(votes[worst]), 'vote')} (all voters: {np.average(accuracies, weights=votes):.0%})."
        )
        return [table], [Trouble(text, "voters")] * bool(len(order) > 1 and wrong[worst])

    def _classes(self) -> tuple[Table, list[Trouble]]:
        """The worst come first: by the true labels where there are enough of them, and else by the confidence."""
        names, labels, truth = self.lister.names, self.labels, self._truth

        def count(classes: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
            return np.bincount(classes, weights, minlength=len(names))

        rows, overruled, unvoted = count(labels), count(labels[self.overruled]), count(labels[~self.has_vote])
        columns: dict[str, Callable[[np.ndarray], Cell]] = {"Rows": total(rows)}
        if self._has_majority:
            columns |= {"With the most votes": total(rows - overruled - unvoted), "Overruled": total(overruled)}
            columns |= {"Without a vote": total(unvoted)} if unvoted.any() else {}
        elif self._has_given_labels:
            columns |= {"Unchanged": total(rows - overruled - unvoted), "Changed to it": total(overruled)}
            columns |= {"Came with none": total(unvoted)} if unvoted.any() else {}
        sure = count(labels, self.confidences)
        columns["Mean confidence"] = _mean(sure, rows)

        is_known = truth != UNKNOWN_LABEL
        if is_measured := bool(is_known.sum() >= _FEWEST_LABELS_FOR_A_CLASS * np.count_nonzero(rows)):
            right, judged = count(truth[truth == labels]), count(truth[is_known])
            columns["Found"] = share_of(right, judged)
            rival_of = _rivals(truth, labels, is_known & (truth != labels))
        else:
            right, judged, second = sure, rows, self._second_choices
            rival_of = _rivals(labels, second, (1 - self.confidences) * (second != UNKNOWN_LABEL))
        rival = "Most often mistaken for" if is_measured else "Usual second choice"
        columns[rival] = _words(lambda label: "" if (other := rival_of(label)) is None else shorten(names[other], 80))

        order = worst_first(judged - right, judged)
        intro = "“With the most votes” includes ties. “Overruled” rows got the class against the majority. "
        intro *= self._has_majority
        intro += "“Found” is the share that got the class, of the rows that truly have it. " * is_measured
        intro += f"The {'worst' if is_measured else 'most doubtful'} classes come first."
        table = ranked_table("How each class fares", intro, ("class", "classes"), names, order, columns)
        if right[worst := order[0]] >= _NO_TROUBLE * judged[worst]:
            return table, []
        text = f"Class {quoted(names[worst])} " + (
            f"is the worst: of the {judged[worst]:,} rows that truly have it, {right[worst]:,} got it."
            if is_measured
            else f"is the most doubtful: a mean confidence of {share_in_words(sure[worst] / rows[worst])} in "
            f"{counted(int(rows[worst]), 'row')}."
        )
        return table, [Trouble(text, "classes")]

    def _confidence(self) -> Charts:
        confidences, is_calibrated = self.confidences[~self.is_checked], self.metrics["calibrated"]
        if not confidences.size:
            return Charts("Confidence", ["A person's answer decides every row."])
        shares = np.histogram(confidences, bins=10, range=(0, 1))[0] / len(confidences)
        bins = [f"{low}\N{EN DASH}{low + 10}%" for low in range(0, 100, 10)]
        title = "Chance that the label is right" + ", estimated" * (not is_calibrated)
        charts = [bar_chart(bins, {"rows": shares.tolist()}, x_title=title, y_title="Share of rows")]
        notes = ["How sure the labels are, in the rows that no person answered."]
        notes += ["This is a cautious estimate. Only an audit measures it."] * (not is_calibrated)

        truth = self._truth
        rows = np.flatnonzero(truth != UNKNOWN_LABEL)
        if len(rows) >= _FEWEST_LABELS_FOR_A_CURVE:
            rows = rows[np.argsort(-self.confidences[rows], kind="stable")]
            right = np.cumsum(self.labels[rows] == truth[rows])
            ends = [len(rows) * step // _CURVE_STEPS for step in range(1, _CURVE_STEPS + 1)]
            line = Series("accuracy", [(end / len(rows), right[end - 1] / end) for end in ends])
            x_title = "Share of the rows, the most confident first"
            charts.append(line_chart([line], x_title=x_title, y_title="Right labels among them", y_format=percent))
            notes.append("If the confidence is of use, the curve starts high and falls to the right.")
        return Charts("Confidence", [" ".join(notes)], charts)


def _mean(sums: np.ndarray, counts: np.ndarray) -> Callable[[np.ndarray], Cell]:
    return lambda group: Share(float(sums[group].sum() / whole) if (whole := counts[group].sum()) else None)


def _words(of_one: Callable[[int], str]) -> Callable[[np.ndarray], Cell]:
    return lambda group: of_one(group[0]) if len(group) == 1 else ""


def _rivals(classes: np.ndarray, others: np.ndarray, weights: np.ndarray) -> Callable[[int], int | None]:
    """For a class, the one of `others` with the most weight in its rows."""
    classes, others, weights = (each[weights > 0] for each in (classes, others, weights))

    def rival(label: int) -> int | None:
        is_own = classes == label
        return int(np.bincount(others[is_own], weights[is_own]).argmax()) if is_own.any() else None

    return rival
