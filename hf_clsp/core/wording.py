"""Numbers and facts as a reader would say them, for summaries, reports and cards."""

import sys
from collections.abc import Mapping
from typing import Any

CLSP_CITATION = """\
@inproceedings{he2024candidate,
  title     = {Candidate Label Set Pruning: A Data-centric Perspective for Deep Partial-label Learning},
  author    = {He, Shuo and Wang, Chaojie and Yang, Guowu and Feng, Lei},
  booktitle = {International Conference on Learning Representations},
  year      = {2024}
}"""


_SPELLED = {"α": "alpha", "β": "beta", "τ": "tau", "δ": "delta", "ρ": "rho"}
_SPELLED |= {"→": "->", "≤": "<=", "−": "-", "×": "x", "○": "o", "•": "*", "†": "+", "±": "+/-"}


def printable(text: str) -> str:
    """In letters that standard output has. Redirected on Windows, it has no Greek ones, and `print` would fail."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    lacking = {ord(letter): word for letter, word in _SPELLED.items() if not letter.encode(encoding, "ignore")}
    return text.translate(lacking).encode(encoding, "backslashreplace").decode(encoding)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + "s" * (number != 1)


def share_in_words(share: float) -> str:
    """A percentage that never rounds to 0% or 100% unless it is that."""
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{share:.1%}" if 0 < share < 0.1 or 0.99 < share < 1 else f"{share:.0%}"


def score_in_words(value: float) -> str:
    """Three decimals, and never an exponent."""
    if isinstance(value, int):
        return f"{value:,}"
    return "<0.001" if 0 < value < 0.001 else f"{value:,.3f}"


def sources_in_words(evidence: Mapping[str, Any], checked_rows: int) -> str:
    """What resolved labels came from, to follow "from". What agrees with no vote has no say."""
    if evidence["labels"] == "none":
        used = ["the class names"] * evidence["class_names"] + ["the features"] * evidence["features"]
        used += [counted(checked_rows, "trusted label")] * bool(checked_rows or not used)
    else:
        used = [{"votes": "the votes", "single labels": "the given labels"}.get(evidence["labels"], "the sets")]
        used += ["the features"] * bool(evidence["features"] and evidence["features_agreement"] != 0)
        used += ["the class names"] * bool(evidence["names_agreement"])
    return " and ".join(filter(None, [", ".join(used[:-1]), used[-1]]))


def baseline_in_words(kind: str) -> str:
    """What resolved labels are compared with, for this kind of evidence."""
    baselines = {"single labels": "the given labels", "sets": "a random candidate", "none": "a random class"}
    return baselines.get(kind, "the majority")
