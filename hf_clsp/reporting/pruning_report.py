"""What a pruning adds to report.html."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hf_clsp.core.candidates import CandidateSets
from hf_clsp.core.choice import Choice
from hf_clsp.core.errors import listing
from hf_clsp.core.provenance import PruningStep
from hf_clsp.core.pruning_methods import pruning_method
from hf_clsp.core.wording import counted, share_in_words
from hf_clsp.plumbing.previews import shorten
from hf_clsp.reporting.checks import frequent_pairs
from hf_clsp.reporting.pruning_charts import Point, curve_charts, size_chart
from hf_clsp.reporting.report import (
    Caveat,
    Charts,
    CloseCall,
    Figure,
    Findings,
    NextStep,
    RowList,
    Share,
    Table,
    first_of,
)
from hf_clsp.reporting.summary import describe_choice, describe_method

_MOST_CLASSES, _MOST_PAIRS = 15, 10
_WEAK_PREDICTABILITY, _HIGH_ENTANGLEMENT = 0.5, 0.5
_LONG_TAIL = 5
_HEAVY_LOSS = 0.1
_MANY_MISSING = 0.02
_MANY_SINGLETONS = 0.5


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
    has_votes: bool
    is_resolved: bool

    def findings(self, row_lists: list[RowList], close_calls: list[CloseCall], voters: list[Table]) -> Findings:
        return Findings(
            self._sentences(),
            self._figures(),
            self._notes(),
            [*self._caveats_on_sets(), *self._caveats_on_features()],
            [] if self.is_resolved else self._steps(),
            row_lists,
            close_calls,
            voters,
            [self._loss_by_class(), self._pairs()],
            [self._trade_off(), self._set_sizes()],
        )

    @property
    def _choice(self) -> Choice | None:
        return None if self.step.get("edited") or "choice" not in self.step else Choice.from_dict(self.step["choice"])

    def _held(self) -> tuple[np.ndarray, np.ndarray]:
        """How many sets hold each class, before and after."""
        before, after = (np.bincount(sets.values, minlength=len(self.names)) for sets in (self.before, self.after))
        return before, after

    def _sentences(self) -> list[str]:
        metrics, removed = self.metrics, self.metrics["labels_removed"]
        shrunk = int(np.sum(self.after.sizes < self.before.sizes))
        found = [
            "The candidate sets were also pruned. The resolved labels do not depend on that."
            if self.is_resolved
            else f"Each of the {metrics['rows']:,} rows came with a set of candidate labels, out of "
            f"{len(self.names):,} classes.",
            "Pruning removes the labels that are probably false, and never adds one.",
            f"It removed {counted(removed, 'label')} from {counted(shrunk, 'row')}."
            if removed
            else "It removed no label.",
        ]
        if removed and metrics["alpha"] is None:
            found.append("How many of them were true is not known, because no row has a true label to check against.")
        return found

    def _notes(self) -> list[str]:
        if (choice := self._choice) is None:
            return []
        if choice.by == "automatic" and self.metrics["labels_removed"]:
            return ["How much to remove was chosen automatically. That is no guarantee that few true labels were lost."]
        return describe_choice(self.metrics, self.step["settings"], choice)

    def _figures(self) -> list[Figure]:
        metrics = self.metrics
        before, after = metrics["set_sizes_before"], metrics["set_sizes_after"]
        spare = len(self.before.values) - len(self.before)
        found = [
            Figure("Labels in a set", f"{before['mean']:.2f} → {after['mean']:.2f}", "on average"),
            Figure("Rows with one label", f"{before['singletons']:.0%} → {after['singletons']:.0%}", "of all rows"),
            Figure(
                "Spare labels removed (β)",
                share_in_words(metrics["beta"]),
                f"{metrics['labels_removed']:,} of {spare:,} labels beyond one per row",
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
            Figure("True label never in the set", f"{metrics['missing_before']:.2%}", missing),
        ]

    def _caveats_on_sets(self) -> list[Caveat]:
        metrics, found = self.metrics, [Caveat("Warning", text) for text in self.step.get("warnings", [])]
        if self.step.get("edited"):
            text = "The data was changed after pruning. The figures describe the data as it is now."
            found.append(Caveat("Edited data", text))
        if (metrics["missing_before"] or 0) > _MANY_MISSING:
            text = f"{metrics['missing_before']:.1%} of the labelled rows never had their true label in their set."
            found.append(Caveat("Missing true labels", f"{text} Pruning cannot correct those rows."))
        elif metrics["alpha"] is None and (alone := metrics["set_sizes_before"]["singletons"]) > _MANY_SINGLETONS:
            text = f"{alone:.0%} of the rows came with one label. Pruning keeps it, whether it is right or wrong."
            found.append(Caveat("Many sets with one label", text))
        before, after = self._held()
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
            text = "Rows that look similar often have different labels. Either the features or the labels are poor, so"
            found.append(
                Caveat("Weak features", f"{text} pruning is risky. Try another encoder, and audit the result.")
            )
        # Votes tell apart labels that similar rows cannot.
        entanglement = self._choice.measures.get("entanglement", 0) if self._choice and not self.has_votes else 0
        if entanglement > _HIGH_ENTANGLEMENT:
            text = "The same labels keep appearing together, so similar rows can hardly show which of them is true."
            found.append(Caveat("Entangled labels", f"{text} Audit before you raise the coverage."))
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
        if self.has_votes or (metrics["missing_before"] or 0) > _MANY_MISSING:
            text = "Get one label for each row. Unlike pruning, this can choose a label that nobody proposed."
            found.append(NextStep(text, "resolve", "--out resolved"))
        if metrics["labelled_rows"] < metrics["rows"] and not (self._choice and self._choice.bound):
            text = "Measure how many true labels were lost: let a person label a random sample of the rows."
            found.append(NextStep(text, "audit", "--out audit.html"))
        elif not (self._choice and self._choice.bound):
            text = "Prune so that at most 5% of rows lose their true label."
            found.append(NextStep(text, "prune", "--max-error 0.05 --out bounded"))
        return [*found, NextStep("Train a model on the pruned sets.", "train", "--out model")]

    def _loss_by_class(self) -> Table:
        """The classes that lost the largest share of their true labels, and after them of their places in sets."""
        (before, after), losses = self._held(), {each["class"]: each for each in self.metrics["loss_by_class"] or []}
        held = np.flatnonzero(before).tolist()
        held.sort(key=lambda label: (-losses.get(self.names[label], {}).get("alpha", 0), after[label] / before[label]))
        rows: list[list[str | int | Share]] = []
        for label in held[:_MOST_CLASSES]:
            name, removed = self.names[label], Share(1 - after[label] / before[label])
            rows.append([shorten(name, 60), int(before[label]), int(after[label]), removed])
            if losses:
                loss = losses.get(name, {"lost": 0, "rows": 0})
                rows[-1].append(Share.of(loss["lost"], loss["rows"]))
        headings = [
            "Class",
            "Sets that held it",
            "Sets that still hold it",
            "Removed",
            *["True labels lost"] * bool(losses),
        ]
        intro = f"The classes that lost most come first. {first_of(len(rows), len(held), 'classes')}"
        return Table("What pruning removed from each class", intro, headings, rows)

    def _pairs(self) -> Table:
        rows: list[list[str | int | Share]] = [
            [
                *(shorten(self.names[label], 60) for label in pair["classes"]),
                *(Share(pair["share"]), Share(pair["chance"]), pair["before"], pair["after"]),
            ]
            for pair in frequent_pairs(self.before, self.after, _MOST_PAIRS)
        ]
        intro = (
            "These pairs are hard to tell apart. Look at them first when you check the result."
            if rows
            else "No two labels share a set much more often than they would by chance."
        )
        headings = ["Label", "Other label", "Sets with the first that also hold the other", "Expected by chance"]
        headings += ["Sets with both, before", "Sets with both, after"]
        return Table("Labels that often appear together", intro, headings, rows)

    def _trade_off(self) -> Charts:
        title, insights, choice, settings = "The trade-off", self.insights, self._choice, self.step["settings"]
        notes = [f"The sets were pruned with {describe_method(settings)}."]
        if insights is None:
            missing = "This config was saved without its neighbours and scores. Prune it again to see the other cuts."
            return Charts(title, [*notes, missing])
        if len(insights.curve) < 2:
            return Charts(title, [*notes, "There is no cut to choose: no set has a label that could be removed."])
        notes[0] += " The curves show what removing fewer or more labels would do. " + (
            "Without true labels they show only how likely the removed labels were, which is not an error rate."
            if self.metrics["alpha"] is None
            else "The bound holds for one cut at a time, and only if the labelled rows are a random sample."
        )
        measures = {"predictability": insights.predictability, **(choice.measures if choice else {})}
        listed = ", ".join(f"{name.replace('_', ' ')} {value:.2f}" for name, value in measures.items())
        notes.append(
            f"Measured without true labels: {listed}. Predictability says how well similar rows predict a row's "
            "set: 0 is chance, and 1 is always."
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
