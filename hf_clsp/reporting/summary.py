"""Metrics in words, for the terminal."""

from typing import Any

from hf_clsp.metrics import hardest_hit


def describe_pruning(metrics: dict[str, Any], settings: dict[str, Any]) -> str:
    """A few lines on what pruning removed and what that cost."""
    before, after = metrics["set_sizes_before"], metrics["set_sizes_after"]
    ties = "ties kept" if settings["ties"] == "keep" else "ties broken at random"
    removable = round((before["mean"] - 1) * metrics["rows"])
    facts = [
        ("Mean set size", f"{before['mean']:.2f} → {after['mean']:.2f}"),
        ("One-label sets", f"{before['singletons']:.1%} → {after['singletons']:.1%}"),
        ("β (coverage)", f"{metrics['beta']:.3f}: {metrics['labels_removed']:,} of {removable:,} spare labels removed"),
        *_costs(metrics),
    ]
    title = f"Pruned {metrics['rows']:,} rows with CLSP (k {settings['k']}, τ {settings['tau']:g}, {ties})."
    return "\n".join([title, *(f"  {name:<16}{value}" for name, value in facts)])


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
