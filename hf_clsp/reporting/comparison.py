"""A comparison for the terminal, a card and a paper, and as a page of curves after Figure 2 of the CLSP paper."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from markupsafe import Markup

from hf_clsp._version import __version__
from hf_clsp.core.methods import AUTO, DEFAULT_METHOD, RESOLVED
from hf_clsp.hub.cards import card_templates
from hf_clsp.reporting.charts import Series, line_chart, percent
from hf_clsp.reporting.comparison_tables import Cell, cells_of, is_significant, legend, methods_of, paired_p
from hf_clsp.reporting.latex import as_latex
from hf_clsp.reporting.pages import render_page
from hf_clsp.reporting.terminal import aligned

# Each dataset's facts, by its name.
Datasets = dict[str, dict[str, Any]]

_NOT_ACCURACIES = (
    "Without true labels to test on, models are judged by the original sets of held-out rows. The measures rank the "
    "models. They are not accuracies."
)
_TOOK_PART = "The held-out tenth took part in pruning and resolving, which may favour them. --folds avoids that."
_DEFAULT = "The default method is proden. On the resolved labels, it learns from each row's probabilities."
_TRUE_LABELS = "true labels"
# More would have to be set too small to read.
_MOST_LATEX_COLUMNS = 8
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
    searches = [run["search"] for run in runs if "search" in run]
    return {"method": method, "arm": kind} | finals | trained | ({"searches": searches} if searches else {})


def describe_comparison(datasets: Datasets) -> str:
    lines = legend([*datasets.values()])
    for name, facts in datasets.items():
        lines += ["", f"Dataset {name}"] * (len(datasets) > 1) + _notes(facts)
        lines += [line for title, table in _tables(facts).items() for line in (f"{title}:", *aligned(table))]
    return "\n".join(lines)


def comparison_markdown(facts: dict[str, Any]) -> str:
    template = card_templates("hf_clsp.reporting").get_template("comparison.md.jinja")
    return template.render(heading=_heading([facts]), notes=_notes(facts) + legend([facts]), tables=_tables(facts))


def comparison_page(datasets: Datasets) -> str:
    def shown(cell: Cell) -> str:
        figures = Markup("<b>{}</b>").format(cell.figures) if cell.is_best else cell.figures
        return Markup('{} <span class="marks">{}</span>').format(figures, cell.marks)

    parts = [
        {"name": name, "finding": _finding(facts), "tables": _tables(facts, shown), "notes": _notes(facts)}
        | {"curves": {method: _curves(facts, method) for method in methods_of(facts)}, "chosen": _chosen(facts)}
        for name, facts in datasets.items()
    ]
    every = [*datasets.values()]
    kinds = [kind["name"] for facts in every for kind in facts["arms"]]
    terms = {kind: _LABELS.get(_origin(kind), "The pruned sets of this config.") for kind in kinds}
    terms |= {_title(measure): _MEASURES[measure] for facts in every for measure in facts["measures"]}
    return render_page("comparison", heading=_heading(every), parts=parts, terms=terms, legend=legend(every))


def comparison_latex(datasets: Datasets) -> str:
    """Each dataset's first measure. Datasets that do not fit beside the others start another table."""
    lines = [
        f"% Written by hf_clsp {__version__}. Put it into a paper with \\input{{comparison}}.",
        r"% It needs \usepackage{booktabs} and \usepackage{graphicx}.",
    ]
    for number, group in enumerate(_side_by_side(datasets)):
        lines += [
            r"\begin{table*}[tp]",
            r"\centering\small\setlength{\tabcolsep}{4pt}",
            rf"\caption{{{as_latex(_caption(group))}}}",
            rf"\label{{tab:comparison{f'-{number + 1}' if number else ''}}}",
            r"\smallskip",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            *_tabular(group),
            "}",
            r"\end{table*}",
        ]
    return "\n".join([*lines, ""])


def _side_by_side(datasets: Datasets) -> Iterator[Datasets]:
    group: Datasets = {}
    for name, facts in datasets.items():
        if group and sum(len(each["arms"]) for each in (*group.values(), facts)) > _MOST_LATEX_COLUMNS:
            yield group
            group = {}
        group[name] = facts
    yield group


def _tabular(datasets: Datasets) -> list[str]:
    def shown(cell: Cell | None) -> str:
        if cell is None:
            return "--"
        figures = cell.figures.replace(" ± ", r"\,$\pm$\,")
        figures = rf"\textbf{{{figures}}}" if cell.is_best else figures
        return rf"{figures}\makebox[1.2em][l]{{\,{as_latex(cell.marks)}}}"

    def row(*cells: str) -> str:
        return " & ".join(cells) + r" \\"

    cells = {name: cells_of(facts, facts["measures"][0]) for name, facts in datasets.items()}
    columns = [(name, kind["name"]) for name, facts in datasets.items() for kind in facts["arms"]]
    names, rules, first = [], [], 2
    for name, facts in datasets.items():
        width = len(facts["arms"])
        names.append(rf"\multicolumn{{{width}}}{{c}}{{{as_latex(name)}}}")
        rules.append(rf"\cmidrule(lr){{{first}-{first + width - 1}}}")
        first += width
    methods = dict.fromkeys(method for facts in datasets.values() for method in methods_of(facts))
    return [
        rf"\begin{{tabular}}{{l{'c' * len(columns)}}}",
        r"\toprule",
        row("", *names),
        " ".join(rules),
        row("Method", *(as_latex(kind) for _, kind in columns)),
        r"\midrule",
        *(row(as_latex(each), *(shown(cells[name].get((each, kind))) for name, kind in columns)) for each in methods),
        r"\bottomrule",
        r"\end{tabular}%",
    ]


def _caption(datasets: Datasets) -> str:
    def by_dataset(words: Callable[[dict[str, Any]], str]) -> str:
        names: dict[str, list[str]] = {}
        for name, facts in datasets.items():
            names.setdefault(words(facts), []).append(name)
        return "; ".join(f"{text} on {', '.join(each)}" if len(names) > 1 else text for text, each in names.items())

    every = [*datasets.values()]
    measures = by_dataset(lambda facts: f"{_title(facts['measures'][0]).lower()} (%)")
    lines = [f"{measures[0].upper()}{measures[1:]}.", f"The model is {by_dataset(lambda facts: facts['model'])}."]
    lines.append(f"It was trained for {by_dataset(_length)}.")
    lines += legend(every) + ["A column's best is in bold, unless all are equal."] * any(
        len(methods_of(facts)) > 1 for facts in every
    )
    lines += dict.fromkeys(line for facts in every for line in _how_trained(facts))
    if held_out := [name for name, facts in datasets.items() if facts["held_out"]]:
        lines.append(f"The figures for {', '.join(held_out)} are on held-out candidate sets, and are not accuracies.")
    return " ".join(lines)


def _curves(facts: dict[str, Any], method: str) -> list[str]:
    def line(result: dict[str, Any], measure: str) -> Series:
        points = [(each["epoch"], each[measure]) for each in result["by_epoch"]]
        return Series(result["arm"], points, is_dashed=_origin(result["arm"]) == _TRUE_LABELS)

    return [
        line_chart(
            [line(each, measure) for each in facts["results"] if each["method"] == method],
            x_title="Epoch",
            y_title=_title(measure),
            y_format=percent,
            from_zero=False,
        )
        for measure in facts["measures"]
    ]


def _chosen(facts: dict[str, Any]) -> dict[str, list[list[str]]]:
    """For each method that was searched, a table of its settings by kind of label and fold."""

    def shown(value: Any) -> str:
        return f"{value:.3g}" if isinstance(value, float) else str(value)

    searched: dict[str, dict[str, dict[str, Any]]] = {}
    for each in facts["results"]:
        for number, search in enumerate(searches := each.get("searches", [])):
            # Without folds, there are several where each seed holds out other rows.
            which = f"fold {number + 1}" if facts["folds"] else f"seed {facts['seeds'][number]}"
            place = f"{each['arm']}, {which}" if len(searches) > 1 else each["arm"]
            searched.setdefault(each["method"], {})[place] = search["settings"]
    tables = {}
    for method, places in searched.items():
        # Where the defaults won every time, no setting is named.
        names = list(dict.fromkeys(name for settings in places.values() for name in settings)) or ["Settings"]
        rows = [[place, *(shown(each.get(name, "default")) for name in names)] for place, each in places.items()]
        tables[method] = [["Labels", *names], *rows]
    return tables


def _finding(facts: dict[str, Any]) -> str:
    """The best result that needs no true labels, beside the same method's next best, or else the next method's."""
    measure = facts["measures"][0]
    results = [each for each in facts["results"] if _origin(each["arm"]) != _TRUE_LABELS]
    best, *others = sorted(results, key=lambda each: -each[measure]["mean"])
    high = best[measure]
    found = f"The best {_title(measure).lower()} is {high['mean']:.1%}, from {best['method']} on “{best['arm']}”."
    if not others:
        return found
    second = next((each for each in others if each["method"] == best["method"]), others[0])
    which = f"for this method is “{second['arm']}”" if second["method"] == best["method"] else f"is {second['method']}"
    p = paired_p(high["values"], second[measure]["values"], facts["folds"])
    if high["std"] is None:
        certainty = "That is one run each, so the gap may be chance."
    elif p == 1:
        certainty = "They are level."
    elif p is None:
        certainty = "The gap is the same in every run, so it cannot be tested."
    else:
        certainty = "The gap is significant." if is_significant(p) else "The gap is not significant, and may be chance."
    return f"{found} Next {which}, with {second[measure]['mean']:.1%}. {certainty}"


def _origin(kind: str) -> str:
    """Without the config that may follow in brackets."""
    return kind.partition(" (")[0]


def _made_kinds(facts: dict[str, Any]) -> set[str]:
    """The kinds of label that did not come with the data."""
    return {_origin(kind["name"]) for kind in facts["arms"]} - {"original", _TRUE_LABELS}


def _heading(datasets: list[dict[str, Any]]) -> str:
    origins = {origin for facts in datasets for origin in _made_kinds(facts)}
    if RESOLVED in origins or origins == {"majority"}:
        return "Which labels train the best model?"
    return "Does pruning help?" if origins else "Which method trains the best model?"


def _length(facts: dict[str, Any]) -> str:
    epochs = {each["by_epoch"][-1]["epoch"] for each in facts["results"]}
    length = " to ".join(f"{each:g}" for each in sorted({min(epochs), max(epochs)}))
    return f"{length} epoch{'s' * (length != '1')}"


def _notes(facts: dict[str, Any]) -> list[str]:
    sizes = ", ".join(f"{kind['name']} {kind['mean_candidates']:.2f}" for kind in facts["arms"])
    notes = [
        f"Model {facts['model']}, trained on {facts['rows']:,} rows for {_length(facts)}.",
        f"Mean set sizes: {sizes}.",
        *_how_trained(facts),
    ]
    if searches := [search for each in facts["results"] for search in each.get("searches", [])]:
        unchanged = sum(not search["settings"] for search in searches)
        notes.append(f"{unchanged} of {len(searches)} searches kept the defaults.")
    if facts["checked_rows"]:
        notes.append("Checked rows train on a person's answer, and transductive accuracy leaves them out.")
    if facts["held_out"]:
        took_part = not facts["folds"] and bool(_made_kinds(facts) - {"majority"})
        notes += [_NOT_ACCURACIES] + [_TOOK_PART] * took_part
    return notes


def _how_trained(facts: dict[str, Any]) -> list[str]:
    if trials := facts["search"]:
        where = "method, kind of label and fold" if facts["folds"] else "method and kind of label"
        criterion = _title(facts["choose_by"]).lower()
        lines = [
            f"Settings were chosen from {trials} trials for each {where}, by {criterion}, without true labels.",
            "The defaults stayed unless a trial beat them by more than its standard error.",
        ]
        if any(_origin(kind["name"]) == _TRUE_LABELS for kind in facts["arms"]):
            lines.append("Only the runs on true labels were also tuned on them.")
    else:
        lines = [f"No settings were searched: they are the defaults{', or as given' * facts['has_given_settings']}."]
    if facts["model"] == AUTO:
        lines.append(
            "Each run of auto chose its model, its regularisation and whether to join a kernel, without true labels."
        )
    return lines + [_DEFAULT] * (DEFAULT_METHOD in methods_of(facts))


def _title(measure: str) -> str:
    return measure.replace("_", " ").capitalize()


def _tables(facts: dict[str, Any], shown: Callable[[Cell], str] = str) -> dict[str, list[list[str]]]:
    kinds, tables = [kind["name"] for kind in facts["arms"]], {}
    for measure in facts["measures"]:
        cells = cells_of(facts, measure)
        rows = [[method, *(shown(cells[method, kind]) for kind in kinds)] for method in methods_of(facts)]
        tables[f"{_title(measure)} (%)"] = [["Method", *kinds], *rows]
    return tables
