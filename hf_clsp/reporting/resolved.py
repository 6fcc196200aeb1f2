"""Read back what resolving found. All of it comes from the columns, so it holds for a stored folder too."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
from datasets import Dataset

from hf_clsp.core.beliefs import Beliefs
from hf_clsp.core.candidates import CandidateSets
from hf_clsp.core.columns import CANDIDATES, EMBEDDING, RESOLVED_CONFIDENCE, TRAIN, UNKNOWN_LABEL, unpruned_column
from hf_clsp.core.errors import InputError, listing, require_whole_number
from hf_clsp.core.vectors import normalise, row_blocks
from hf_clsp.core.votes import NO_VOTER, Votes
from hf_clsp.dataset.answer_columns import Answers
from hf_clsp.dataset.label_tables import current_votes, read_beliefs, read_checked_labels, read_resolved_labels
from hf_clsp.dataset.previews import Previews
from hf_clsp.dataset.provenance import checked_provenance
from hf_clsp.dataset.tables import arrow_column, class_names, read_embeddings, read_labels, read_sets
from hf_clsp.reporting.resolution import LabelExplanation, describe_resolving
from hf_clsp.resolving.calibration import Calibration
from hf_clsp.resolving.majority import as_votes, majority_credit, most_voted
from hf_clsp.resolving.voters import Voter, describe_voters

_NEIGHBOURS, _MOST_CHARACTERS = 10, 120
_LEAST_BELIEF_SHOWN = 0.005
_UNKNOWN_EVIDENCE = {"features": False, "class_names": False, "features_agreement": None, "names_agreement": None}


@dataclass(frozen=True, eq=False)
class Resolution:
    train: Dataset
    names: list[str]
    # The original ones.
    sets: CandidateSets
    votes: Votes | None
    labels: np.ndarray
    confidences: np.ndarray
    beliefs: Beliefs
    # The fields of `EvidenceUsed`.
    evidence: dict[str, Any]
    calibration: Calibration
    within_sets: bool

    @property
    def kind(self) -> str:
        """What the rows came with: "votes", "single labels", "sets" or "none"."""
        return str(self.evidence["labels"])

    @cached_property
    def leaders(self) -> CandidateSets:
        """Each row's labels with the most votes."""
        return most_voted(as_votes(self.sets) if self.votes is None else self.votes)

    @cached_property
    def overruled(self) -> np.ndarray:
        """The rows whose label is none of those with the most votes."""
        return np.flatnonzero((self.leaders.sizes > 0) & ~self.leaders.holds(self.labels))

    @cached_property
    def outside(self) -> np.ndarray:
        """The rows whose label nobody proposed."""
        return np.flatnonzero(~self.sets.holds(self.labels))

    @cached_property
    def voters(self) -> list[Voter]:
        return [] if self.votes is None else describe_voters(self.votes, self.beliefs, self.names)

    @cached_property
    def metrics(self) -> dict[str, Any]:
        counts = {"overruled": len(self.overruled), "outside_sets": len(self.outside)}
        counts["unvoted"] = int(np.sum(self.leaders.sizes == 0))
        calibration = {"calibrated": self.calibration.calibrated, "calibration": self.calibration.as_dict()}
        return {"rows": len(self.labels)} | counts | self._accuracies() | calibration

    @cached_property
    def warnings(self) -> list[str]:
        evidence, unvoted, found = self.evidence, self.metrics["unvoted"], []
        noun = "vote" if self.kind == "votes" else "label"
        if evidence["features_agreement"] == 0:
            found.append(f"The features predict the {noun}s no better than chance, so they have next to no weight.")
        if evidence["names_agreement"] == 0:
            found.append("The class names say nothing about the rows. --class-descriptions gives fuller ones.")
        if evidence.get("overconfident") and not self.calibration.calibrated:
            found.append("An earlier release resolved this data, and its confidence is far too high. Resolve it again.")
        if unvoted and not evidence["features"]:
            found.append(f"{unvoted:,} rows have no {noun} and there are no features, so they got the commonest class.")
        if self.kind == "sets" and not evidence["features"]:
            found.append("There are no votes and no features, so each row got the commonest class of its set.")
        return found

    def probabilities(self) -> np.ndarray:
        return self.beliefs.to_matrix(self.sets if self.within_sets or self.kind == "sets" else None)

    def describe(self) -> str:
        voters = [asdict(voter) for voter in self.voters]
        return describe_resolving(
            self.metrics, self.evidence, voters, self.warnings + self.calibration.lines(self.kind)
        )

    def explain(self, row: int, previews: Previews) -> LabelExplanation:
        row = require_whole_number("The row", row, least=0, most=len(self.labels) - 1)
        nearest, similarities = self._nearest(row)
        shown = previews.of([row, *nearest.tolist()], picture_size=None, most_characters=_MOST_CHARACTERS)
        held = zip(self.beliefs.labels[row], self.beliefs.values[row].tolist(), strict=True)
        truth = read_labels(self.train)[row]
        return LabelExplanation(
            row=row,
            text=shown[0].text,
            resolved_label=self.names[self.labels[row]],
            confidence=float(self.confidences[row]),
            calibrated=self.calibration.calibrated,
            reason=self._reason(row, nearest),
            majority=self._names_in(self.leaders, row),
            label=None if truth == UNKNOWN_LABEL else self.names[truth],
            candidates=self._names_in(self.sets, row),
            beliefs=[
                {"class": self.names[label], "belief": belief}
                for label, belief in held
                if belief >= _LEAST_BELIEF_SHOWN
            ],
            votes=self._votes_of(row),
            neighbours=[
                {"row": each, "similarity": similarity, "resolved_label": self.names[self.labels[each]]}
                | {"text": preview.text}
                for each, similarity, preview in zip(nearest.tolist(), similarities.tolist(), shown[1:], strict=True)
            ],
        )

    def _accuracies(self) -> dict[str, Any]:
        """An audit's answers decide their own rows. Where they are the only true labels, its estimate is given."""
        truth, audit = read_labels(self.train), self.calibration
        counted, answers = truth != UNKNOWN_LABEL, Answers.of(self.train)
        counted &= ~answers.drawn if counted.all() else ~answers.given
        ours, majority = (each.value if each else None for each in (audit.accuracy, audit.majority_accuracy))
        if counted.any():
            credits = self.labels == truth, majority_credit(self.leaders, truth)
            ours, majority = (float(each[counted].mean()) for each in credits)
        return {"labelled_rows": int(counted.sum()), "accuracy": ours, "majority_accuracy": majority}

    def _reason(self, row: int, nearest: np.ndarray) -> str:
        label, leaders = self.labels[row], self._names_in(self.leaders, row)
        if read_checked_labels(self.train)[row] == label:
            return "A person's answer decides this row."
        alike = f" {np.sum(self.labels[nearest] == label)} of the {len(nearest)} most similar rows have this label."
        alike *= bool(len(nearest))
        if self.kind == "none":
            by_name = "by its name and " * self.evidence["class_names"]
            return f"The row is nearest to this class, {by_name}by its other rows.{alike}"
        if self.kind == "single labels":
            if self.names[label] in leaders:
                return f"It is the label that the row came with.{alike}"
            came = f"{listing(leaders)}, but the evidence for this label is stronger" if leaders else "no label"
            return f"The row came with {came}.{alike}"
        if not leaders:
            return f"Nobody voted on this row.{alike}"
        if self.kind == "sets":
            return f"It is the {'only' if len(leaders) == 1 else 'likeliest'} label in the row's set.{alike}"
        if self.names[label] in leaders:
            return f"It {'has' if len(leaders) == 1 else 'is tied for'} the most votes.{alike}"
        if self.names[label] not in self._names_in(self.sets, row):
            return f"Nobody proposed it. The most votes went to {listing(leaders)}.{alike}"
        return f"The most votes went to {listing(leaders)}, but the evidence for this label is stronger.{alike}"

    def _votes_of(self, row: int) -> list[dict[str, Any]]:
        if self.votes is None:
            return []
        votes, voters = self.votes.keep(self.votes.rows == row), {voter.name: voter for voter in self.voters}
        names = [None if voter == NO_VOTER else votes.voter_names[voter] for voter in votes.voters]
        return [
            {"voter": name, "class": self.names[label], "score": None if np.isnan(score) else score}
            | {"accuracy": voters[name].accuracy, "habits": voters[name].habits}
            for name, label, score in zip(names, votes.labels, votes.scores.tolist(), strict=True)
        ]

    def _nearest(self, row: int) -> tuple[np.ndarray, np.ndarray]:
        if EMBEDDING not in self.train.column_names:
            return np.empty(0, dtype=int), np.empty(0)
        vectors = read_embeddings(self.train)
        own = normalise(vectors[row : row + 1])[0]
        similarities = np.concatenate([normalise(block) @ own for block in row_blocks(vectors)])
        order = np.argsort(-similarities, kind="stable")
        nearest = order[order != row][:_NEIGHBOURS]
        return nearest, similarities[nearest]

    def _names_in(self, sets: CandidateSets, row: int) -> list[str]:
        return [self.names[label] for label in sets.values[sets.offsets[row] : sets.offsets[row + 1]]]


def read_resolution(train: Dataset) -> Resolution:
    """Of a resolved training split in the dataset format. An audit's figures are dropped once the rows were edited."""
    labels, names, votes = read_resolved_labels(train), class_names(train, CANDIDATES) or [], current_votes(train)
    if (lacking := np.flatnonzero(labels == UNKNOWN_LABEL)).size:
        raise InputError(f"Row {lacking[0]} of the training split has no resolved label. Resolve the data again.")
    beliefs = read_beliefs(train) or Beliefs(labels[:, None], np.ones((len(labels), 1), np.float32), len(names))
    has_confidence = RESOLVED_CONFIDENCE in train.column_names
    confidences = np.asarray(arrow_column(train, RESOLVED_CONFIDENCE)) if has_confidence else beliefs.values[:, 0]

    step: dict[str, Any] = dict(checked_provenance({TRAIN: train}).get("resolving", {}))
    is_current = "calibration" in step and not step.get("edited")
    calibration = Calibration.from_dict(step["calibration"]) if is_current else Calibration(len(labels))
    evidence = step.get("evidence") or _UNKNOWN_EVIDENCE | {"labels": "sets" if votes is None else "votes"}
    sets = read_sets(train, unpruned_column(train.column_names))
    within_sets = step.get("settings", {}).get("within_sets", False)
    return Resolution(train, names, sets, votes, labels, confidences, beliefs, evidence, calibration, within_sets)
