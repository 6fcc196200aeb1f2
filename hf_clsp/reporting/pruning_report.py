"""What a pruning adds to report.html."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hf_clsp.core.candidates import CandidateSets
from hf_clsp.core.choice import Choice
from hf_clsp.core.errors import listing
from hf_clsp.core.provenance import PruningStep
from hf_clsp.core.pruning_methods import pruning_method
from hf_clsp.core.wording import counted, share_in_words
from hf_clsp.dataset.answer_columns import Answers
from hf_clsp.dataset.previews import shorten
from hf_clsp.reporting.checks import frequent_pairs
from hf_clsp.reporting.pruning_charts import Point, curve_charts, size_chart
from hf_clsp.reporting.report import (
    Caveat,
    Cell,
    Charts,
    CloseCall,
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
from hf_clsp.reporting.summary import describe_choice, describe_method

_MOST_PAIRS = 10
_USUAL_BUDGET = 0.05
_WEAK_PREDICTABILITY, _HIGH_ENTANGLEMENT = 0.5, 0.5
_LONG_TAIL = 5
_HEAVY_LOSS = 0.1
_MANY_MISSING = 0.02
_MANY_SINGLETONS = 0.5
# In the warning that a pruning of votes records.
_GUESS_AT_MISSING = "seem to lack their true label"


@dataclass(frozen=True)
class Insights:
    """What only the neighbours and scores can tell."""

    curve: list[Point]
    chosen: Point
    predictability: float
    # Each with its nearest neighbour.
    duplicates: np.ndarray
    conflicting_duplicates: int


@dataclass(frozen=True, eq=False)
class PruningReport:
    before: CandidateSets
    after: CandidateSets
    names: list[str]
    metrics: dict[str, Any]
    step: PruningStep
    insights: Insights | None
    answers: Answers
    has_votes: bool
    is_resolved: bool

    def findings(
        self, row_lists: list[RowList], close_calls: list[CloseCall], voters: list[Table], troubles: list[Trouble]
    ) -> Findings:
        """Of resolved data, the labels are the result. What is said of the sets must not seem to be about them."""
        return Findings(
            self._sentences(),
            self._verdict(),
            [] if self.is_resolved else [*troubles, *self._worst_class()],
            self._figures(),
            self._notes(),
            [
                *self._caveats_on_pruning(),
                *([] if self.is_resolved else self._caveats_on_sets()),
                *self._caveats_on_features(),
            ],
            [] if self.is_resolved else self._steps(),
            row_lists,
            close_calls,
            voters,
            [self._loss_by_class(), *self._pairs()],
            [self._trade_off(), self._set_sizes()],
        )

    @property
    def _choice(self) -> Choice | None:
        return None if self.step.get("edited") or "choice" not in self.step else Choice.from_dict(self.step["choice"])

    @cached_property
    def _held(self) -> tuple[np.ndarray, np.ndarray]:
        """How many sets hold each class, before and after."""
        before, after = (np.bincount(sets.values, minlength=len(self.names)) for sets in (self.before, self.after))
        return before, after

    @cached_property
    def _losses(self) -> tuple[np.ndarray, np.ndarray]:
        """For each class, the labelled rows that lost it, and all its labelled rows."""
        losses = {each["class"]: each for each in self.metrics["loss_by_class"] or []}
        lost, rows = (np.array([losses.get(name, {}).get(key, 0) for name in self.names]) for key in ("lost", "rows"))
        return lost, rows

    @cached_property
    def _worst_first(self) -> np.ndarray:
        """The classes by the true labels that they lost or, where that is not known, by their places in sets."""
        (before, after), (lost, rows) = self._held, self._losses
        order = worst_first(lost, rows) if rows.any() else worst_first(before - after, before)
        return order[(before + rows)[order] > 0]

    @property
    def _blank_rows(self) -> int:
        return int(np.sum(self.answers.drawn & ~self.answers.given)) * (not self._is_fully_labelled)

    @property
    def _is_fully_labelled(self) -> bool:
        return self.metrics["labelled_rows"] == self.metrics["rows"]

    @property
    def _misses_many(self) -> bool:
        return (self.metrics["missing_before"] or 0) > _MANY_MISSING

    def _verdict(self) -> Verdict:
        metrics, bound = self.metrics, self._choice and self._choice.bound
        if not metrics["labels_removed"]:
            return Verdict("Nothing was removed.", "The sets are as they came, so no true label was lost.")
        blank, uncovered = self._blank_rows, int(self.answers.uncovered.sum()) * (not self._is_fully_labelled)
        missing = f" Another {metrics['missing_before'] or 0:.1%} never had it in their set." * self._misses_many
        if bound:
            text = f"That holds with {bound.confidence:.0%} confidence, from {bound.audited_rows:,} audited rows."
            text += f" Left blank and counted as errors: {bound.blank_rows:,}." * bool(bound.blank_rows)
            return Verdict(f"At most {bound.alpha_bound:.2%} of the rows lost their true label.", text + missing)
        if metrics["alpha"] is None:
            text = f"Pruning removed {counted(metrics['labels_removed'], 'label')}. How many were true is not known."
            return Verdict("Not measured yet.", text + f" All {blank:,} audited rows were left blank." * bool(blank))
        lost, labelled = metrics["true_labels_removed"], metrics["labelled_rows"]
        text = f"That is {lost:,} of the {counted(labelled, 'row')} with a known true label.{missing}"
        if blank:
            worst = (lost + blank) / (labelled + blank)
            text += f" Audited rows left blank: {blank:,}. If they count as errors, it is {worst:.1%}."
        if not self._is_fully_labelled and labelled > self.answers.drawn.sum() - blank:
            text += " No audit drew all of these, so the other rows may differ."
        text += f" The audit does not cover the {counted(uncovered, 'row')} that came later." * bool(uncovered)
        which = "rows" if self._is_fully_labelled else "labelled rows"
        return Verdict(f"{metrics['alpha']:.2%} of the {which} lost their true label.", text)

    def _worst_class(self) -> list[Trouble]:
        (before, after), (lost, rows), worst = self._held, self._losses, self._worst_first[0]
        if lost[worst]:
            text = f"{lost[worst]:,} of its {rows[worst]:,} labelled rows lost their true label"
        elif self.metrics["alpha"] is None and after[worst] < before[worst]:
            text = f"it was removed from {before[worst] - after[worst]:,} of {before[worst]:,} sets"
        else:
            return []
        return [Trouble(f"Class {quoted(self.names[worst])} lost most: {text}.", "classes")]

    def _sentences(self) -> list[str]:
        metrics, removed = self.metrics, self.metrics["labels_removed"]
        shrunk = int(np.sum(self.after.sizes < self.before.sizes))
        return [
            "The candidate sets were also pruned. The resolved labels do not depend on that."
            if self.is_resolved
            else f"Each of the {metrics['rows']:,} rows came with a set of candidate labels, out of "
            f"{len(self.names):,} classes.",
            "Pruning removes the labels that are probably false, and never adds one.",
            f"It removed {counted(removed, 'label')} from {counted(shrunk, 'row')}."
            if removed
            else "It removed no label.",
        ]

    def _notes(self) -> list[str]:
        if (choice := self._choice) is None:
            return []
        if choice.by == "automatic" and self.metrics["labels_removed"]:
            return ["How much to remove was chosen automatically."]
        return describe_choice(self.metrics, self.step["settings"], choice)

    def _figures(self) -> list[Figure]:
        metrics = self.metrics
        before, after = metrics["set_sizes_before"], metrics["set_sizes_after"]
        extra = len(self.before.values) - len(self.before)
        found = [
            Figure("Labels in a set", f"{before['mean']:.2f} → {after['mean']:.2f}", "on average"),
            Figure("Rows with one label", f"{before['singletons']:.0%} → {after['singletons']:.0%}", "of all rows"),
            Figure(
                "Extra labels removed (β)",
                share_in_words(metrics["beta"]),
                f"{metrics['labels_removed']:,} of {extra:,} labels beyond one per row",
            ),
        ]
        if metrics["alpha"] is None:
            return [*found, Figure("True labels lost (α)", "unknown", "there are no true labels to check against")]
        labelled = metrics["labelled_rows"]
        lost = f"{metrics['true_labels_removed']:,} of {labelled:,} labelled rows"
        missing = f"{round(metrics['missing_before'] * labelled):,} of {labelled:,} labelled rows; not part of α"
        return [
            *found,
            Figure("True labels lost (α)", f"{metrics['alpha']:.2%}", lost),
            Figure("True label never in the set", f"{metrics['missing_before']:.1%}", missing),
        ]

    def _caveats_on_pruning(self) -> list[Caveat]:
        found = []
        for text in self.step.get("warnings", []):
            if _GUESS_AT_MISSING not in text:
                found.append(Caveat("A note from the pruning method", text))
            # A measured share replaces the guess, and resolved labels can leave the sets.
            elif self.metrics["alpha"] is None and not self.is_resolved:
                found.append(Caveat("Missing true labels", text))
        if self.step.get("edited"):
            text = "The data was changed after pruning. The figures describe the data as it is now."
            found.append(Caveat("Edited sets" if self.is_resolved else "Edited data", text))
        return found

    def _caveats_on_sets(self) -> list[Caveat]:
        metrics, found = self.metrics, []
        if self._misses_many:
            text = f"{metrics['missing_before']:.1%} of the labelled rows never had their true label in their set."
            found.append(Caveat("Missing true labels", f"{text} Pruning cannot correct those rows."))
        elif metrics["alpha"] is None and (alone := metrics["set_sizes_before"]["singletons"]) > _MANY_SINGLETONS:
            text = f"{alone:.0%} of the rows came with one label. Pruning keeps it, whether it is right or wrong."
            found.append(Caveat("Many sets with one label", text))
        before, after = self._held
        if emptied := [shorten(self.names[label], 60) for label in np.flatnonzero((before > 0) & (after == 0))]:
            text = f"No set holds these any longer, so no model can learn them: {listing(emptied, most=8)}."
            found.append(Caveat("Emptied classes", text))
        lost, rows = _loss_of_rare_classes(metrics)
        if rows and lost > max(_HEAVY_LOSS, 2 * metrics["alpha"]) * rows:
            text = f"In the rarest third of the classes, {lost:,} of {rows:,} rows lost their true label."
            found.append(Caveat("Rare classes", f"{text} α is a mean over all rows, and hides that."))
        return found

    def _caveats_on_features(self) -> list[Caveat]:
        insights, found = self.insights, []
        if insights and insights.predictability < _WEAK_PREDICTABILITY and self.metrics["set_sizes_before"]["max"] > 1:
            text = "Rows that look similar often have different labels. Either the features or the labels are poor."
            found.append(Caveat("Weak features", f"{text} Another encoder may give a better pruning."))
        # Votes tell apart labels that similar rows cannot.
        entanglement = self._choice.measures.get("entanglement", 0) if self._choice and not self.has_votes else 0
        if entanglement > _HIGH_ENTANGLEMENT:
            text = "Similar rows have the same labels in their sets, so they can hardly show which of them is true."
            found.append(Caveat("Labels that are hard to separate", text))
        if insights and len(insights.duplicates):
            (row, twin), conflicts = insights.duplicates[0], insights.conflicting_duplicates
            text = (
                f"{len(insights.duplicates):,} rows have the same embedding as another, such as rows {row} and {twin}."
            )
            text += " Copies support each other's labels, true or not."
            found.append(
                Caveat("Duplicates", text + f" {conflicts:,} share no label with their copy." * bool(conflicts))
            )
        return found

    def _steps(self) -> list[NextStep]:
        found, metrics = [], self.metrics
        if self._blank_rows:
            found.append(fill_in_the_audit(self._blank_rows))
        if self.has_votes or self._misses_many:
            text = "Get one label for each row. Unlike pruning, this can choose a label that nobody proposed."
            found.append(NextStep(text, "resolve", "--out resolved"))
        if not metrics["labels_removed"]:
            return [*found, NextStep("Train a model on the sets as they are.", "train", "--out model")]
        if not self._is_fully_labelled and (self.answers.uncovered.any() or not self.answers.drawn.any()):
            text = "Measure how many true labels were lost: let a person label random rows."
            found.append(NextStep(text, "audit", "--out audit.html"))
        elif (metrics["alpha"] or 0) > _USUAL_BUDGET and not (self._choice and self._choice.bound):
            text = f"Prune less, so that at most {_USUAL_BUDGET:.0%} of the rows lose their true label."
            found.append(NextStep(text, "prune", f"--max-error {_USUAL_BUDGET} --out bounded"))
        return [*found, NextStep("Train a model on the pruned sets.", "train", "--out model")]

    def _loss_by_class(self) -> Table:
        before, after = self._held
        columns = {
            "Sets that held it": total(before),
            "Removed": share_of(before - after, before),
            "Sets that still hold it": total(after),
        }
        intro = "The classes that were removed most often come first."
        if self.metrics["alpha"] is not None:
            columns["True labels lost"] = share_of(*self._losses)
            intro = "The classes that lost the largest share of their true labels come first."
        title = "What pruning removed from each class"
        return ranked_table(title, intro, ("class", "classes"), self.names, self._worst_first, columns)

    def _pairs(self) -> list[Table]:
        rows: list[list[Cell]] = [
            [
                *(shorten(self.names[label], 80) for label in pair["classes"]),
                *(Share(pair["share"]), Share(pair["chance"]), pair["before"], pair["after"]),
            ]
            for pair in frequent_pairs(self.before, self.after, _MOST_PAIRS)
        ]
        intro = "These pairs are hard to tell apart. Look at them first when you check the result."
        headings = ["Label", "Other label", "Sets with the first that also hold the other", "Expected by chance"]
        headings += ["Sets with both, before", "Sets with both, after"]
        return [Table("Labels that often appear together", intro, headings, rows)] * bool(rows)

    def _trade_off(self) -> Charts:
        title, insights, choice, settings = "The trade-off", self.insights, self._choice, self.step["settings"]
        notes = [f"The sets were pruned with {describe_method(settings)}."]
        if insights is None:
            missing = "This config was saved without its neighbours and scores. Prune it again to see the other cuts."
            return Charts(title, [*notes, missing])
        if len(insights.curve) < 2:
            return Charts(title, [*notes, "There is no cut to choose: no set has a label that could be removed."])
        notes[0] += (
            " The curves show what removing fewer or more labels would do, and the ring marks this pruning. "
            + (
                "Without true labels they show only how likely the removed labels were, which is not an error rate."
                if self.metrics["alpha"] is None
                else "A bound holds for one point at a time, and needs an audit or a true label in every row."
            )
        )
        measures = {"predictability": insights.predictability, **(choice.measures if choice else {})}
        listed = ", ".join(f"{name.replace('_', ' ')} {value:.2f}" for name, value in measures.items())
        notes.append(
            f"Measured without true labels: {listed}. Predictability says how well similar rows predict a row's "
            "set: 0 is chance, and 1 is always."
            + " Entanglement says how often similar rows also hold a row's other labels: 0 is chance, and 1 is as "
            "often as its best label." * ("entanglement" in measures)
        )
        budget, score = choice.bound.max_error if choice and choice.bound else None, pruning_method(settings["method"])
        return Charts(title, notes, curve_charts(insights.curve, insights.chosen, budget, score.mean_score_title))

    def _set_sizes(self) -> Charts:
        before, after = (self.metrics[f"set_sizes_{when}"]["max"] for when in ("before", "after"))
        note = f"The largest set had {counted(before, 'label')} before pruning, and has {after:,} after it."
        return Charts("Set sizes", [note], [size_chart(self.metrics)])


def _loss_of_rare_classes(metrics: dict[str, Any]) -> tuple[int, int]:
    """The rows that lost their label and all rows, in the rarest third of the classes. 0 without a long tail."""
    classes = sorted(metrics["loss_by_class"] or [], key=lambda entry: entry["rows"])
    if len(classes) < 3 or classes[-1]["rows"] < _LONG_TAIL * classes[len(classes) // 3 - 1]["rows"]:
        return 0, 0
    rarest = classes[: len(classes) // 3]
    return sum(entry["lost"] for entry in rarest), sum(entry["rows"] for entry in rarest)
