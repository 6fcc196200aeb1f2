"""`resolve`, and its result, which can be explained, saved and pushed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from datasets import Dataset, DatasetDict

from hf_clsp.api.result import Result
from hf_clsp.core.columns import EMBEDDING, TRAIN
from hf_clsp.core.errors import listing
from hf_clsp.core.manifest import DEFAULT_CONFIG
from hf_clsp.core.wording import counted, printable
from hf_clsp.dataset.previews import previews_of
from hf_clsp.dataset.tables import Splits
from hf_clsp.embedding.class_names import encoder_that_knows_words
from hf_clsp.embedding.embed import embed, has_features
from hf_clsp.neighbours.attached import attached_neighbours
from hf_clsp.neighbours.cache import Found
from hf_clsp.neighbours.settings import EXACT
from hf_clsp.publishing.save import save_splits
from hf_clsp.reporting.resolution import LabelExplanation
from hf_clsp.reporting.resolved import Resolution, read_resolution
from hf_clsp.resolving.given_labels import doubtful_rows
from hf_clsp.resolving.resolve import Descriptions, Resolved, checked_settings, search_for_resolving
from hf_clsp.resolving.resolver import needs_names
from hf_clsp.resolving.settings import ResolvingSettings
from hf_clsp.resolving.voters import Voter
from hf_clsp.sources.load import load_splits
from hf_clsp.sources.options import SourceOptions
from hf_clsp.sources.splits import like


@dataclass(frozen=True, eq=False, repr=False)
class ResolvingResult(Result):
    """What `resolve` returns. Printing it gives a short summary.

    Attributes:
        dataset: The data with `resolved_label`, `resolved_confidence` and `resolved_beliefs` in its training split.
        metrics: `rows`, `overruled`, `outside_sets`, `calibrated`, and `accuracy` and `majority_accuracy`, which are
            None without true labels. docs/resolving.md lists the other keys.
        voters: Each voter's `name`, `votes`, estimated `accuracy` and `habits`, those with the most votes first.
        overruled: The rows whose label is not the majority's.
        outside_sets: The rows whose label nobody proposed.
        doubtful: For an ordinary label column: each split's rows whose label is probably wrong, the likeliest first.
    """

    dataset: Dataset | DatasetDict
    metrics: dict[str, Any]
    voters: list[Voter]
    overruled: list[int]
    outside_sets: list[int]
    doubtful: dict[str, list[int]]
    _splits: Splits = field(repr=False)
    _resolution: Resolution = field(repr=False)
    _search: Found | None = field(repr=False)

    @cached_property
    def probabilities(self) -> np.ndarray:
        """Training rows × classes, made on first use. Beyond a row's ten likeliest, the classes share the rest."""
        return self._resolution.probabilities()

    def explain(self, row: int) -> LabelExplanation:
        """Why a training row, counted from 0, got its label. Print it, or read its attributes."""
        return self._resolution.explain(row, previews_of(self._splits[TRAIN]))

    def save(self, folder: str | Path, config_name: str = DEFAULT_CONFIG) -> Path:
        """Write the result, with its report.html, as one config of a dataset folder; see `hf_clsp.save`."""
        return save_resolved(self, folder, config_name)

    def __repr__(self) -> str:
        lines = [
            f"Split {split!r} has {counted(len(rows), 'doubtful label')}. None was changed. "
            f"The likeliest mistakes are in rows {listing(rows)}."
            for split, rows in self.doubtful.items()
            if split != TRAIN and rows
        ]
        return printable("\n".join([self._resolution.describe(), *lines]))


def resolve(
    data: Dataset | DatasetDict | str | Path,
    *,
    within_sets: bool = False,
    class_descriptions: Descriptions | None = None,
    class_template: str | None = None,
    min_accuracy: float | None = None,
    labels_as: str | None = None,
    index: str | None = None,
    seed: int = 0,
) -> ResolvingResult:
    """Give each training row one label and a confidence, from its votes, scores or set, and from the features.

    Each voter's reliability is estimated, and so is the worth of the features and, for texts, of the class names.
    Images and texts without embeddings get them from `embed`, with its defaults. Data without any features works too.
    A person's `checked_label` decides its row. True labels serve the metrics only.

    Args:
        data: A `Dataset`, a `DatasetDict` of which only `train` is resolved, or any source. It is not changed.
            Its votes are found as `hf_clsp.load` finds them, which also takes the names of their columns.
        within_sets: Choose only among the labels that were proposed for a row.
        class_descriptions: A fuller description of each class, as a dict by class name or as a file.
        class_template: A sentence with `{}` for each class's name. For pictures the default is `"a photo of a {}."`.
        min_accuracy: Mark in `resolved_accepted` the most rows that hold this accuracy, with 95% confidence. It needs
            an audit; see `draw_audit`.
        labels_as: `"truth"` keeps the labels that only some rows have for measuring. By default they are trusted.
            `"voter"` lets them be overruled, as a label in every row may be where there is nothing else.
        index: The search for neighbours, as in `prune`. The default is `"exact"`, and `"auto"` beyond 100,000 rows.
        seed: Seeds the samples that the estimates use.
    """
    settings = ResolvingSettings(within_sets, None, min_accuracy, index, seed, class_template)
    splits = load_splits(data, SourceOptions.of(any_labels=True, labels_as=labels_as))
    settings = checked_settings(splits, settings, class_descriptions)
    if EMBEDDING not in splits[TRAIN].column_names and has_features(splits):
        encoder = encoder_that_knows_words(splits, None) if needs_names(splits[TRAIN]) else None
        splits = dict(embed(DatasetDict(splits), encoder))
    neighbours = attached_neighbours(data, splits, None, settings.index or EXACT) if len(splits[TRAIN]) > 1 else None
    return resolving_result(search_for_resolving(splits, settings, neighbours=neighbours)(), data)


def resolving_result(resolved: Resolved, given: Any) -> ResolvingResult:
    """Its dataset has the form of `given`."""
    splits, resolution = resolved.splits, read_resolution(resolved.splits[TRAIN])
    findings = resolution.metrics, resolution.voters
    rows = resolution.overruled.tolist(), resolution.outside.tolist()
    return ResolvingResult(
        like(given, splits), *findings, *rows, doubtful_rows(splits), splits, resolution, resolved.search
    )


def save_resolved(
    result: ResolvingResult,
    folder: str | Path,
    config: str,
    caches: Sequence[Path] = (),
    *,
    replace_answers: bool = False,
) -> Path:
    """`caches` may hold the scores of an earlier pruning, which the report then shows too."""
    return save_splits(
        result._splits, folder, config, caches=list(caches), search=result._search, replace_answers=replace_answers
    )
