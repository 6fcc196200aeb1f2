"""Metrics in words, for the terminal."""

import textwrap
from typing import Any

from hf_clsp.core.choice import Bound, Choice
from hf_clsp.core.pruning_methods import pruning_method
from hf_clsp.metrics import hardest_hit


def describe_pruning(
    metrics: dict[str, Any], settings: dict[str, Any], choice: Choice, search: dict[str, Any], warnings: list[str]
) -> str:
    """A few lines on what pruning removed and what that cost."""
    before, after = metrics["set_sizes_before"], metrics["set_sizes_after"]
    removable = round((before["mean"] - 1) * metrics["rows"])
    facts = [
        ("Mean set size", f"{before['mean']:.2f} → {after['mean']:.2f}"),
        ("One-label sets", f"{before['singletons']:.1%} → {after['singletons']:.1%}"),
        ("β (coverage)", f"{metrics['beta']:.3f}: {metrics['labels_removed']:,} of {removable:,} extra labels removed"),
        *_costs(metrics),
    ]
    if "recall" in search:
        facts.append(("Search", f"approximate: it found {search['recall']:.1%} of a sample's true neighbours"))
    title = f"Pruned {metrics['rows']:,} rows with {describe_method(settings)}."
    notes = [*describe_choice(metrics, settings, choice), *(f"Warning: {warning}" for warning in warnings)]
    wrapped = (textwrap.fill(note, 100, break_on_hyphens=False) for note in notes)
    return "\n".join([title, *(f"  {name:<16}{value}" for name, value in facts), *wrapped])


def describe_method(settings: dict[str, Any]) -> str:
    ties = "ties kept" if settings["ties"] == "keep" else "ties broken at random"
    tau = "" if settings["tau"] is None else f"τ {settings['tau']:g}, "
    return f"{pruning_method(settings['method']).title} (k {settings['k']}, {tau}{ties})"


def describe_choice(metrics: dict[str, Any], settings: dict[str, Any], choice: Choice) -> list[str]:
    """How far pruning went, why, and what that promises."""
    notes, jumps = [], pruning_method(settings["method"]).has_tau
    if choice.by == "automatic":
        notes.append(
            f"A coverage of {choice.coverage:.2f} was chosen automatically, without true labels. That is no "
            "guarantee on α. To get one, run `hf-clsp audit` and prune with --max-error."
        )
    elif choice.bound:
        notes.append(describe_bound(choice.bound))
    if choice.by == "tau":
        return notes
    if not metrics["labels_removed"]:
        notes.append(f"Nothing was removed, so β is 0: {_why_nothing(metrics, choice, jumps=jumps)}")
    elif choice.by == "coverage" and (choice.coverage or 0) - metrics["beta"] >= 0.005:
        reason = "The paper's rule moves in jumps" if jumps else "Tied labels stay"
        notes.append(f"{reason}, so {metrics['beta']:.3f} is the largest β that is not above {choice.coverage:g}.")
    return notes


def describe_bound(bound: Bound) -> str:
    blank = f", counting {bound.blank_rows:,} left blank" if bound.blank_rows else ""
    text = (
        f"Bound: α ≤ {bound.alpha_bound:.2%} with {bound.confidence:.0%} confidence, within the budget of "
        f"{100 * bound.max_error:g}%. Errors among the {bound.audited_rows:,} audited rows: {bound.errors:,}{blank}."
    )
    if bound.uncovered_rows:
        text += f" {bound.uncovered_rows:,} rows were added after the audit; each that lost a label counts as an error."
    if bound.audited_missing is None:
        return text
    if not bound.audited_missing:
        return f"{text} Every answered row had its true label in its set before pruning."
    share = bound.audited_missing / (bound.audited_rows - bound.blank_rows)
    return (
        f"{text} Besides these errors, {bound.audited_missing:,} audited rows ({share:.1%}) never had their true label "
        "in their set. α and the budget do not count them."
    )


def _why_nothing(metrics: dict[str, Any], choice: Choice, *, jumps: bool) -> str:
    if metrics["set_sizes_before"]["max"] == 1:
        return "every set has one label."
    if choice.mildest_beta is None:
        return "in every set all labels are tied. --ties exact breaks ties at random."
    if choice.by == "automatic":
        return "these rows do not show which labels are false. Try more rows or better features, or give --coverage."
    if jumps:
        return (
            f"the smallest cut of the paper's rule has β {choice.mildest_beta:.3f}, and is beyond the limit. "
            "--method adaptive has smaller ones."
        )
    return "even the smallest cut is beyond the limit."


def _costs(metrics: dict[str, Any]) -> list[tuple[str, str]]:
    if metrics["alpha"] is None:
        return [("α (error)", "unknown: there are no true labels to check against")]
    lost, labelled = metrics["true_labels_removed"], metrics["labelled_rows"]
    costs = [("α (error)", f"{metrics['alpha']:.2%}: {lost:,} of {labelled:,} labelled rows lost their true label")]
    if metrics["missing_before"]:
        costs.append(
            ("Missing before", f"{metrics['missing_before']:.2%} of labelled rows never held their true label")
        )
    if worst := hardest_hit(metrics, most=3):
        costs.append(("Hardest hit", ", ".join(f"{entry['class']!r} {entry['alpha']:.1%}" for entry in worst)))
    return costs
