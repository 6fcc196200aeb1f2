"""What resolving found, in words for the terminal."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from hf_clsp.core.columns import GIVEN_VOTER
from hf_clsp.core.errors import listing
from hf_clsp.core.wording import baseline_in_words, counted, printable, score_in_words, sources_in_words
from hf_clsp.reporting.terminal import aligned

_VOTERS_SHOWN, _VOTES_SHOWN = 8, 30


@dataclass(frozen=True, repr=False)
class LabelExplanation:
    """What `ResolvingResult.explain` returns. Printing it gives the same in words.

    Attributes:
        row: The row of the training split, counted from 0.
        text: The start of the row's text, or None.
        resolved_label: The row's label.
        confidence: Its `resolved_confidence`.
        calibrated: Whether an audit measured that. Otherwise it is a cautious estimate.
        reason: Why the row got this label, as a sentence.
        majority: The labels with the most votes. There are several in a tie, and none without votes.
        label: The true label, or None. It had no part in the result.
        candidates: The row's original set.
        beliefs: The likeliest classes, best first: each `class` and its `belief`.
        votes: Each one's `voter`, `class` and `score`, and that voter's estimated `accuracy` and `habits`.
        neighbours: Nearest first: each one's `row`, cosine `similarity`, `resolved_label` and `text`.
    """

    row: int
    text: str | None
    resolved_label: str
    confidence: float
    calibrated: bool
    reason: str
    majority: list[str]
    label: str | None
    candidates: list[str]
    beliefs: list[dict[str, Any]]
    votes: list[dict[str, Any]]
    neighbours: list[dict[str, Any]]

    def __repr__(self) -> str:
        kind = "calibrated" if self.calibrated else "an estimate"
        lines = [f"Row {self.row} is resolved to {self.resolved_label!r}. Confidence: {self.confidence:.2f} ({kind})."]
        lines += [f"Text: {self.text}"] * bool(self.text)
        lines += [f"True label: {self.label!r}"] * (self.label is not None)
        lines += [self.reason, *[f"Its set: {listing(self.candidates)}"] * bool(self.majority and not self.votes), ""]
        lines += aligned(
            [["Label", "Belief"], *([repr(each["class"]), f"{each['belief']:.0%}"] for each in self.beliefs)]
        )
        return printable("\n".join([*lines, *self._vote_table(), *self._neighbour_table()]))

    def _vote_table(self) -> list[str]:
        if [vote["voter"] for vote in self.votes] == [GIVEN_VOTER]:
            return []
        rows = [
            [
                _voter_name(vote["voter"]),
                repr(vote["class"]) + ("" if vote["score"] is None else f" ({score_in_words(vote['score'])})"),
                f"{vote['accuracy']:.0%}",
                "; ".join(vote["habits"]),
            ]
            for vote in self.votes[:_VOTES_SHOWN]
        ]
        table = aligned([["Voter", "Vote", "Estimated accuracy", "Habits"], *rows])
        further = len(self.votes) - len(rows)
        return ["", *table, *[f"  and {further:,} further votes, which --json lists."] * bool(further)] * bool(rows)

    def _neighbour_table(self) -> list[str]:
        has_text = any(each["text"] for each in self.neighbours)
        rows = [
            [str(each["row"]), f"{each['similarity']:.3f}", repr(each["resolved_label"]), each["text"] or ""]
            for each in self.neighbours
        ]
        return ["", *aligned([["Similar row", "Similarity", "Its label", "Text" * has_text], *rows])] * bool(rows)


def describe_resolving(
    metrics: dict[str, Any], evidence: dict[str, Any], voters: Sequence[dict[str, Any]], notes: list[str]
) -> str:
    """A few lines on what was resolved, from what, and how it differs from the majority."""

    def share(key: str) -> str:
        return f"{counted(metrics[key], 'row')} ({metrics[key] / metrics['rows']:.1%})"

    facts, kind = [], evidence["labels"]
    if kind == "single labels":
        facts.append(("Changed", f"{share('overruled')} got another label than they came with"))
        voters = []
    elif kind == "votes":
        facts.append(("Overruled", f"{share('overruled')} got another label than the majority's"))
        facts.append(("Outside the set", f"{share('outside_sets')} got a label that nobody proposed"))
    if metrics["unvoted"] and kind != "none":
        facts.append(("Came with none" if kind == "single labels" else "Without a vote", share("unvoted")))
    if metrics["labelled_rows"]:
        scores = f"{metrics['accuracy']:.1%} ({baseline_in_words(kind)}: {metrics['majority_accuracy']:.1%})"
        facts.append(("Accuracy", f"{scores} on {metrics['labelled_rows']:,} rows with a true label"))
    lines = [
        f"Resolved {metrics['rows']:,} rows from {sources_in_words(evidence, metrics['calibration']['checked_rows'])}.",
        *(f"  {name:<17}{value}" for name, value in facts),
    ]
    return "\n".join(
        [*lines, *_voter_table(voters), *(textwrap.fill(note, 100, break_on_hyphens=False) for note in notes)]
    )


def _voter_table(voters: Sequence[dict[str, Any]]) -> list[str]:
    if not any(voter["name"] is not None for voter in voters):
        return []
    rows = [
        [_voter_name(voter["name"]), f"{voter['votes']:,}", f"{voter['accuracy']:.0%}", "; ".join(voter["habits"])]
        for voter in voters[:_VOTERS_SHOWN]
    ]
    further = [f"  and {len(voters) - len(rows):,} more voters, which the report and --json list."] * (
        len(voters) > len(rows)
    )
    return ["", *aligned([["Voter", "Votes", "Estimated accuracy", "Habits"], *rows]), *further, ""]


def _voter_name(name: str | None) -> str:
    return "(no name)" if name is None else name if name.isprintable() else repr(name)
