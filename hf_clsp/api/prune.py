"""`prune`, and its result, which can be cut again, explained, saved and pushed."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from datasets import Dataset, DatasetDict

from hf_clsp.api.result import Result
from hf_clsp.core.choice import Choice
from hf_clsp.core.columns import TRAIN
from hf_clsp.core.manifest import DEFAULT_CONFIG
from hf_clsp.core.pruning_methods import CLSP, DEFAULT_K
from hf_clsp.core.wording import printable
from hf_clsp.dataset.provenance import provenance_of
from hf_clsp.dataset.tables import Splits
from hf_clsp.neighbours.attached import attached_neighbours
from hf_clsp.pruning.evidence import Evidence
from hf_clsp.pruning.prune import Search, check_prunable, cut_sets, search_for_pruning
from hf_clsp.pruning.scorer import Scorer
from hf_clsp.pruning.scoring import key_of_pruning, scorer_of, scoring_input
from hf_clsp.pruning.settings import PruningSettings, pruning_settings
from hf_clsp.publishing.save import measure, save_splits
from hf_clsp.reporting.explain import Explainer
from hf_clsp.reporting.explanation import Explanation
from hf_clsp.reporting.summary import describe_pruning
from hf_clsp.sources.load import read_any
from hf_clsp.sources.splits import like


@dataclass(frozen=True, eq=False, repr=False)
class PruningResult(Result):
    """What `prune` returns. Printing it gives a short summary.

    Attributes:
        dataset: The data with pruned `candidates` and their `original_candidates`, of the type that was given.
        metrics: What was removed and what that cost, as `hf_clsp.metrics.pruning_metrics` gives it.
        settings: The `method`, `k`, `tau`, `ties` and `seed` that were used, and `coverage` or `max_error` if one
            was given, as is an `index` other than the exact one. `tau` is None but for the paper's rule.
        choice: How the cut was chosen: `by` is `"tau"`, `"coverage"`, `"automatic"` or `"max_error"`. The last comes
            with `alpha_bound`; docs/pruning.md lists the other keys.
        search: The `index` that found the neighbours and, unless that is exact, its sampled `recall`.
        warnings: What the scorer found wrong with the data, as sentences.
    """

    dataset: Dataset | DatasetDict
    metrics: dict[str, Any]
    settings: dict[str, Any]
    choice: dict[str, Any]
    search: dict[str, Any]
    warnings: list[str]
    _splits: Splits = field(repr=False)
    _search: Search = field(repr=False)

    def reprune(
        self,
        *,
        tau: float | None = None,
        ties: str | None = None,
        coverage: float | None = None,
        max_error: float | None = None,
    ) -> "PruningResult":
        """A new result for another cut or tie rule, from the original sets and without a new search.

        As in `prune`, a `tau` selects the paper's rule: after another method, with 5 neighbours.
        """
        search, chosen = self._search, self._search.settings.as_dict()
        chosen |= {"method": search.settings.scorer or search.settings.method} | (
            {} if ties is None else {"ties": ties}
        )
        if (tau, coverage, max_error) != (None, None, None):
            chosen |= {"tau": tau, "coverage": coverage, "max_error": max_error}
        if tau is None or search.settings.traits.has_tau:
            return pruning_result(replace(search, settings=pruning_settings(**chosen)))
        chosen.update(method=CLSP, k=min(DEFAULT_K, search.evidence.k))
        settings = pruning_settings(**chosen)
        scorer, nearest = scorer_of(settings), search.evidence.neighbours[:, : settings.k]
        data = replace(scoring_input(search.splits[TRAIN], scorer, settings.seed), neighbours=nearest)
        # The cache keeps the wider search, with the scores that belong to it.
        return pruning_result(replace(search, evidence=Evidence.score(scorer, data), settings=settings))

    def explain(self, row: int) -> Explanation:
        """Why a training row, counted from 0, lost or kept each label. Print it, or read its attributes."""
        return self._explainer.explain(row)

    def save(self, folder: str | Path, config_name: str = DEFAULT_CONFIG) -> Path:
        """Write the result, with its report.html, as one config of a dataset folder; see `hf_clsp.save`."""
        found = self._search.found
        if found.scores is self._search.evidence.scores:
            step = provenance_of(self._splits)["pruning"]
            found = replace(found, scores_keys=(*found.scores_keys, key_of_pruning(step)))
        return save_splits(self._splits, folder, config_name, (self._search.evidence, found))

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(self._splits[TRAIN], self._search.evidence, PruningSettings.from_stored(self.settings))

    def __repr__(self) -> str:
        choice = Choice.from_dict(self.choice)
        return printable(describe_pruning(self.metrics, self.settings, choice, self.search, self.warnings))


def prune(
    data: Dataset | DatasetDict | str | Path,
    *,
    method: str | Scorer | None = None,
    k: int | None = None,
    tau: float | None = None,
    coverage: float | None = None,
    max_error: float | None = None,
    ties: str = "keep",
    index: str | None = None,
    seed: int = 0,
    candidates_column: str | None = None,
    label_column: str | None = None,
    labels_as: str | None = None,
    embedding_column: str | None = None,
) -> PruningResult:
    """Remove from the training sets the labels that the rest of the data speaks against.

    Give at most one of `tau`, `coverage` and `max_error`. With none, the coverage is chosen automatically, which
    is no guarantee. Data that was pruned before is pruned from its `original_candidates`. Images without embeddings get
    them from `embed`, with its defaults. True labels serve the metrics and `max_error` only.

    Args:
        data: A `Dataset`, a `DatasetDict` of which only `train` is pruned, or any source that `hf_clsp.load` reads
            without options. It is not changed.
        method: `"adaptive"`; `"clsp"`, the paper's rule; or a `Scorer` of your own, also as `"module:Class"`. The
            default is `"clsp"` if `k` or `tau` is given.
        k: How many neighbours count: by default 30, and 5 for the paper's rule.
        tau: The paper's τ, from 0 to 1: up to ⌈τ (|S| − 1)⌉ labels leave a set S; 0.1 by default.
        coverage: The largest β, from 0 to 1: the share of all extra labels to remove.
        max_error: Go as far as keeps α at most this, with 95% confidence. It needs an audit (see `draw_audit`),
            or a true label in every row.
        ties: `"keep"` leaves labels that are tied at the cut. `"exact"` breaks ties at random.
        index: `"exact"`; `"auto"`, a quicker search that misses a few neighbours; or a faiss factory string.
            The default is `"exact"`, and for the adaptive method `"auto"` beyond 100,000 rows.
        seed: Seeds the tie-break and the adaptive method.
        candidates_column: The column of sets to start from.
        label_column: The column of true labels, if it is not `label`.
        labels_as: `"truth"` keeps the labels that only some rows have for measuring. By default they are trusted.
        embedding_column: The column of embeddings, if it is not `embedding`.
    """
    settings = pruning_settings(
        method=method, k=k, tau=tau, ties=ties, seed=seed, coverage=coverage, max_error=max_error, index=index
    )
    splits = read_any(
        data,
        candidates_column=candidates_column,
        label_column=label_column,
        labels_as=labels_as,
        embedding_column=embedding_column,
    )
    check_prunable(splits, settings)
    neighbours = attached_neighbours(data, splits, settings.k, settings.index, embedding_column)
    return pruning_result(search_for_pruning(data, splits, settings, neighbours=neighbours)())


def pruning_result(search: Search) -> PruningResult:
    splits, step = cut_sets(search)
    facts = measure(splits[TRAIN]), step["settings"], step["choice"], step["search"], step.get("warnings", [])
    return PruningResult(like(search.given, splits), *facts, splits, search)
