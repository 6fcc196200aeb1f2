"""Why one row lost or kept each label, as data and in words."""

from dataclasses import dataclass
from typing import Any

from hf_clsp.core.errors import listing
from hf_clsp.core.wording import printable, score_in_words
from hf_clsp.reporting.terminal import aligned

_NEIGHBOURS_SHOWN = 10
_FACTS = ("class", "kept", "reason", "held_by")


@dataclass(frozen=True, repr=False)
class Explanation:
    """What `PruningResult.explain` returns. Printing it gives the same in words.

    Attributes:
        row: The row of the training split, counted from 0.
        method: `"clsp"`, `"adaptive"`, or the `module:Class` of your own scorer.
        label: The true label, or None. It had no part in the scores.
        text: The start of the row's text, or None.
        cut: For the paper's rule `tau`, `gamma`, `ties`, and `down_votes`: the most that a kept label has. For the
            adaptive method `belief`: the highest that was removed from any row, or None. For your own scorer,
            the same as `score`.
        candidates: The original set, best first: each `class`, whether it was `kept`, the `reason`, how many
            neighbours it is `held_by`, and its `down_votes`, `belief` or `score`, with the parts of that.
        neighbours: Nearest first: each one's `row`, cosine `similarity`, original `candidates` and `text`.
        rule: The cut in words.
    """

    row: int
    method: str
    label: str | None
    text: str | None
    cut: dict[str, Any]
    candidates: list[dict[str, Any]]
    neighbours: list[dict[str, Any]]
    rule: str = ""

    def __repr__(self) -> str:
        kept = sum(entry["kept"] for entry in self.candidates)
        lines = [f"Row {self.row} kept {kept} of its {len(self.candidates)} labels."]
        lines += [f"Text: {self.text}"] * bool(self.text)
        lines += [f"True label: {self.label!r}"] * (self.label is not None)
        lines += [self.rule, "", *self._candidate_table(), "", *self._neighbour_table()]
        return printable("\n".join(lines))

    def _candidate_table(self) -> list[str]:
        scores = [name for name in self.candidates[0] if name not in _FACTS]
        rows = [
            [
                repr(entry["class"]),
                *(score_in_words(entry[name]) for name in scores),
                f"{entry['held_by']} of {len(self.neighbours)}",
                f"{'kept' if entry['kept'] else 'removed'}: {entry['reason']}",
            ]
            for entry in self.candidates
        ]
        headings = [name.replace("_", " ").capitalize() for name in scores]
        return aligned([["Label", *headings, "Neighbours with it", "Outcome"], *rows])

    def _neighbour_table(self) -> list[str]:
        own, shown = [entry["class"] for entry in self.candidates], self.neighbours[:_NEIGHBOURS_SHOWN]
        has_text = any(entry["text"] for entry in shown)
        rows = [["Neighbour", "Similarity", "Labels shared with this row", *["Text"] * has_text]]
        for entry in shown:
            shared = listing([name for name in own if name in entry["candidates"]], most=6) or "none"
            rows.append([str(entry["row"]), f"{entry['similarity']:.3f}", shared, *[entry["text"] or ""] * has_text])
        further = len(self.neighbours) - len(shown)
        return aligned(rows) + [f"  and {further} further neighbours, which --json lists."] * bool(further)
