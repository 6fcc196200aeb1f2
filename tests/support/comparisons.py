"""A comparison's facts without any training."""

from hf_clsp.reporting.comparison import summarise


def made_up(accuracies, folds=None, settings=None):
    """From each run's accuracy, by method and kind of label. With `settings`, a search chose those."""
    results = [
        summarise(
            method,
            kind,
            [{"by_epoch": [{"epoch": 1, "test_accuracy": each}], "model": "linear", "settings": {}} for each in runs],
            ["test_accuracy"],
        )
        | ({"searches": [{"settings": settings}] * (folds or 1)} if settings else {})
        for method, kinds in accuracies.items()
        for kind, runs in kinds.items()
    ]
    kinds = next(iter(accuracies.values()))
    return {
        "model": "linear",
        "rows": 100,
        "seeds": list(range(len(kinds["original"]) // (folds or 1))),
        "folds": folds,
        "checked_rows": 0,
        "held_out": False,
        "has_given_settings": False,
        "search": 8 if settings else None,
        "choose_by": "covering_rate",
        "measures": ["test_accuracy"],
        "arms": [
            {"name": kind, "mean_candidates": 1, "baseline": None if kind == "original" else "original"}
            for kind in kinds
        ],
        "results": results,
    }
