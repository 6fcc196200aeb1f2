"""A comparison as tables, and as a page of curves after Figure 2 of the CLSP paper."""

from typing import Any

import numpy as np

from hf_clsp.core.methods import AUTO, DEFAULT_METHOD, RESOLVED
from hf_clsp.hub.cards import card_templates
from hf_clsp.reporting.charts import Series, line_chart, percent
from hf_clsp.reporting.explanation import aligned
from hf_clsp.reporting.pages import render_page

_NOT_ACCURACIES = (
    "Without true labels to test on, models are judged by the original sets of held-out rows. The measures rank the "
    "models. They are not accuracies."
)
_TOOK_PART = "The held-out tenth took part in pruning and resolving, which may favour them. --folds avoids that."
_DEFAULT = "The default method is proden. On the resolved labels, it learns from each row's probabilities."
_TRUE_LABELS = "true labels"
_LABELS = {
    "original": "The candidate sets as they came.",
    "pruned": "The sets after pruning.",
    "majority": "Each row's label with the most votes.",
    RESOLVED: "The labels that resolving chose.",
    _TRUE_LABELS: "What perfect labels would give.",
}
_MEASURES = {
    "test_accuracy": "The share of right predictions on rows that the model did not train on. Go by this one.",
    "transductive_accuracy": "The share of training rows in which the model's best candidate is the true label.",
    "covering_rate": "The share of held-out rows whose prediction is in their set.",
    "approximated_accuracy": "The model's probability for its prediction within a held-out row's set, or 0 outside it.",
}


def summarise(method: str, kind: str, runs: list[dict[str, Any]], measures: list[str]) -> dict[str, Any]:
    """One method on one kind of label, over folds and seeds. The last epoch counts, so no measure chooses anything."""
    lasts = {name: [run["by_epoch"][-1][name] for run in runs] for name in measures}
    finals = {
        name: {
            "mean": float(np.mean(values)),
            "std": float(np.std(values, ddof=1)) if len(runs) > 1 else None,
            "values": values,
        }
        for name, values in lasts.items()
    }
    # Folds differ by a row, so their runs may differ in length.
    by_epoch = [
        {"epoch": epochs[0]["epoch"]} | {name: float(np.mean([each[name] for each in epochs])) for name in measures}
        for epochs in zip(*(run["by_epoch"] for run in runs), strict=False)
    ]
    trained = {"models": [run["model"] for run in runs], "by_epoch": by_epoch, "settings": runs[0]["settings"]}
    return {"method": method, "arm": kind} | finals | trained


def describe_comparison(facts: dict[str, Any]) -> str:
    tables = (line for title, table in _tables(facts).items() for line in (f"{title}:", *aligned(table)))
    return "\n".join([*_notes(facts), *tables])


def comparison_markdown(facts: dict[str, Any]) -> str:
    template = card_templates("hf_clsp.reporting").get_template("comparison.md.jinja")
    return template.render(heading=_heading(facts), notes=_notes(facts), tables=_tables(facts))


def comparison_page(facts: dict[str, Any]) -> str:
    sections = {}
    for method in _methods(facts):
        results = [each for each in facts["results"] if each["method"] == method]
        sections[method] = [
            line_chart(
                [Series(each["arm"], [(e["epoch"], e[measure]) for e in each["by_epoch"]]) for each in results],
                x_title="Epoch",
                y_title=_title(measure),
                y_format=percent,
                from_zero=False,
            )
            for measure in facts["measures"]
        ]
    terms = {
        kind["name"]: _LABELS.get(_origin(kind["name"]), "The pruned sets of this config.") for kind in facts["arms"]
    }
    terms |= {_title(measure): _MEASURES[measure] for measure in facts["measures"]}
    words = {"heading": _heading(facts), "finding": _finding(facts), "terms": terms, "notes": _notes(facts)}
    return render_page("comparison", **words, tables=_tables(facts), sections=sections)


def _finding(facts: dict[str, Any]) -> str:
    """The best result that needs no true labels, beside the same method's with the next best labels."""
    measure = facts["measures"][0]
    results = [each for each in facts["results"] if _origin(each["arm"]) != _TRUE_LABELS]
    best, *others = sorted(results, key=lambda each: -each[measure]["mean"])
    second = next(each for each in others if each["method"] == best["method"])
    high, low = best[measure], second[measure]
    if high["std"] is None:
        certainty = "That is one run each, so the gap may be chance."
    elif high["mean"] - low["mean"] <= max(high["std"], low["std"]):
        certainty = "The runs vary as much as that, so the gap may be chance."
    else:
        certainty = "The gap is larger than the spread of the runs."
    return (
        f"The best {_title(measure).lower()} is {high['mean']:.1%}, from {best['method']} on “{best['arm']}”. "
        f"Next for this method is “{second['arm']}”, with {low['mean']:.1%}. {certainty}"
    )


def _origin(kind: str) -> str:
    """Without the config that may follow in brackets."""
    return kind.partition(" (")[0]


def _heading(facts: dict[str, Any]) -> str:
    has_resolved = any(_origin(kind["name"]) == RESOLVED for kind in facts["arms"])
    return "Which labels train the best model?" if has_resolved else "Does pruning help?"


def _notes(facts: dict[str, Any]) -> list[str]:
    seeds, folds, epochs = len(facts["seeds"]), facts["folds"], facts["results"][0]["by_epoch"][-1]["epoch"]
    over = " and ".join([f"{folds} folds"] * bool(folds) + [f"{seeds} seeds"] * (seeds > 1))
    spread = f"the mean ± the standard deviation over {over}" if over else "from one seed"
    sizes = ", ".join(f"{kind['name']} {kind['mean_candidates']:.2f}" for kind in facts["arms"])
    notes = [
        f"Model {facts['model']}, trained on {facts['rows']:,} rows for {epochs:g} epochs. Figures are {spread}.",
        f"Mean set sizes: {sizes}.",
    ]
    if facts["model"] == AUTO:
        notes.append("Each run chose linear or mlp, and its regularisation, without true labels.")
    if DEFAULT_METHOD in _methods(facts):
        notes.append(_DEFAULT)
    if facts["checked_rows"]:
        notes.append("Checked rows train on a person's answer, and transductive accuracy leaves them out.")
    if facts["held_out"]:
        notes += [_NOT_ACCURACIES] if folds else [_NOT_ACCURACIES, _TOOK_PART]
    return notes


def _methods(facts: dict[str, Any]) -> list[str]:
    return list(dict.fromkeys(each["method"] for each in facts["results"]))


def _title(measure: str) -> str:
    return measure.replace("_", " ").capitalize()


def _tables(facts: dict[str, Any]) -> dict[str, list[list[str]]]:
    def cell(figures: dict[str, Any]) -> str:
        return f"{100 * figures['mean']:.1f}" + ("" if figures["std"] is None else f" ± {100 * figures['std']:.1f}")

    def row(method: str, measure: str) -> list[str]:
        return [method, *(cell(each[measure]) for each in facts["results"] if each["method"] == method)]

    heading = ["Method", *(kind["name"] for kind in facts["arms"])]
    return {
        f"{_title(measure)} (%)": [heading, *(row(method, measure) for method in _methods(facts))]
        for measure in facts["measures"]
    }
