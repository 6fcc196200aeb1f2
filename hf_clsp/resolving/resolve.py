"""Resolve each training row's votes, scores or set to one label."""

import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from datasets import Dataset, DatasetDict, Value
from huggingface_hub import CommitInfo

from hf_clsp.core.columns import (
    CANDIDATES,
    EMBEDDING,
    RESOLVED_ACCEPTED,
    RESOLVED_COLUMNS,
    RESOLVED_CONFIDENCE,
    RESOLVED_LABEL,
    TRAIN,
)
from hf_clsp.core.digests import digest
from hf_clsp.core.errors import InputError
from hf_clsp.core.manifest import DEFAULT_CONFIG
from hf_clsp.dataset.history import record
from hf_clsp.dataset.label_tables import beliefs_column, is_resolved, labels_column
from hf_clsp.dataset.provenance import provenance_of
from hf_clsp.dataset.tables import Splits, class_names, one_column, set_aside, with_columns, without_columns
from hf_clsp.embedding.embed import embed, has_features
from hf_clsp.neighbours.attached import attached_neighbours
from hf_clsp.neighbours.cache import Found
from hf_clsp.neighbours.search import Neighbours, check_index
from hf_clsp.pruning.settings import EXACT, index_name
from hf_clsp.publishing.commit import check_push
from hf_clsp.publishing.push import push
from hf_clsp.publishing.save import save_splits
from hf_clsp.reporting.explain import previews_of
from hf_clsp.reporting.resolution import LabelExplanation
from hf_clsp.reporting.resolved import Resolution, read_resolution
from hf_clsp.resolving.calibrate import Calibrated, calibrate, check_min_accuracy
from hf_clsp.resolving.resolver import Resolver
from hf_clsp.resolving.settings import ResolvingSettings, check_size
from hf_clsp.resolving.voters import Voter
from hf_clsp.runtime.progress import notify
from hf_clsp.sources.class_descriptions import read_class_descriptions
from hf_clsp.sources.load import load_splits
from hf_clsp.sources.options import SourceOptions
from hf_clsp.sources.splits import like, require_candidates, with_original_candidates

Descriptions = str | Path | Mapping[str, str]


@dataclass(frozen=True, eq=False, repr=False)
class ResolvingResult:
    """What `resolve` returns. Printing it gives a short summary.

    Attributes:
        dataset: The data with `resolved_label`, `resolved_confidence` and `resolved_beliefs` in its training split.
        metrics: `rows`, `overruled`, `outside_sets`, `calibrated`, and `accuracy` and `majority_accuracy`, which are
            None without true labels. docs/resolving.md lists the other keys.
        voters: Each voter's `name`, `votes`, estimated `accuracy` and `habits`, those with the most votes first.
        overruled: The rows whose label is not the majority's.
        outside_sets: The rows whose label nobody proposed.
    """

    dataset: Dataset | DatasetDict
    metrics: dict[str, Any]
    voters: list[Voter]
    overruled: list[int]
    outside_sets: list[int]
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

    def push_to_hub(
        self, repo_id: str, config_name: str = DEFAULT_CONFIG, *, token: str | None = None, **options: Any
    ) -> CommitInfo:
        """Publish the result and its card as one config of a Hub dataset. `hf_clsp.push` has the options."""
        check_push(repo_id, token)
        with tempfile.TemporaryDirectory() as folder:
            return push(self.save(folder, config_name), repo_id, token=token, **options)

    def __repr__(self) -> str:
        return self._resolution.describe()


def resolve(
    data: Dataset | DatasetDict,
    *,
    within_sets: bool = False,
    class_descriptions: Descriptions | None = None,
    min_accuracy: float | None = None,
    index: str | None = None,
    seed: int = 0,
) -> ResolvingResult:
    """Give each training row one label and a confidence, from its votes, scores or set, and from the features.

    Each voter's reliability is estimated, and so is the worth of the features and, for texts, of the class names.
    Images and texts without embeddings get them from `embed`, with its defaults. Data without any features works too.
    A person's `checked_label` decides its row. True labels serve the metrics only.

    Args:
        data: A `Dataset`, a pandas frame, or a `DatasetDict` of which only `train` is resolved. It is not changed.
            Its votes are found as `hf_clsp.load` finds them, which also takes the names of their columns.
        within_sets: Choose only among the labels that were proposed for a row.
        class_descriptions: For texts: a fuller description of each class, as a dict by class name or as a file.
        min_accuracy: Mark in `resolved_accepted` the most rows that hold this accuracy, with 95% confidence. It needs
            an audit; see `draw_audit`.
        index: The search for neighbours, as in `prune`. The default is `"exact"`, and `"auto"` beyond 100,000 rows.
        seed: Seeds the samples that the estimates use.
    """
    settings = ResolvingSettings(within_sets, None, min_accuracy, index, seed)
    splits = load_splits(data, SourceOptions.of(any_labels=True))
    settings = checked_settings(splits, settings, class_descriptions)
    if EMBEDDING not in splits[TRAIN].column_names and has_features(splits):
        splits = dict(embed(DatasetDict(splits)))
    neighbours = attached_neighbours(data, splits, None, settings.index or EXACT) if len(splits[TRAIN]) > 1 else None
    given = DatasetDict(splits) if isinstance(data, str | Path) else data
    return search_for_resolving(given, splits, settings, neighbours=neighbours)()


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


def resolve_again(splits: Splits, caches: Iterable[Path] = (), *, keep_min_accuracy: bool = True) -> ResolvingResult:
    """Resolve splits in the dataset format that have new answers or fewer rows, with their stored settings."""
    settings = stored_settings(splits)
    try:
        check_min_accuracy(splits[TRAIN], settings.min_accuracy if keep_min_accuracy else None)
    except InputError as error:
        notify(f"No row is marked as accepted any longer. {error}")
        keep_min_accuracy = False
    settings = settings if keep_min_accuracy else replace(settings, min_accuracy=None)
    return search_for_resolving(DatasetDict(splits), splits, settings, caches)()


def stored_settings(splits: Splits) -> ResolvingSettings:
    return ResolvingSettings.from_stored(provenance_of(splits).get("resolving", {}).get("settings", {}))


def checked_settings(
    splits: Splits, settings: ResolvingSettings, descriptions: Descriptions | None
) -> ResolvingSettings:
    """The settings with their class descriptions, after the checks that are worth making before any row is embedded."""
    require_candidates(splits)
    train, names = splits[TRAIN], class_names(splits[TRAIN], CANDIDATES) or []
    check_size(len(train), len(names))
    check_min_accuracy(train, settings.min_accuracy)
    if settings.index is not None:
        settings = replace(settings, index=index_name(settings.index))
        check_index(settings.index or "")
    if descriptions is not None:
        return replace(settings, class_descriptions=read_class_descriptions(descriptions, names))
    if earlier := stored_settings(splits).class_descriptions:
        notify("Using the class descriptions that this data was resolved with before.")
    return replace(settings, class_descriptions=earlier)


def search_for_resolving(
    given: Dataset | DatasetDict,
    splits: Splits,
    settings: ResolvingSettings,
    caches: Iterable[Path] = (),
    neighbours: Neighbours | None = None,
) -> Callable[[], ResolvingResult]:
    """Do the part that a launch's processes share, and return the rest, for the first. Results look like `given`."""
    splits = with_original_candidates(splits)
    resolver = Resolver(splits, settings, caches, neighbours)

    def finish() -> ResolvingResult:
        train = splits[TRAIN]
        found = calibrate(
            train, resolver.believe, resolver.votes, min_accuracy=settings.min_accuracy, seed=settings.seed
        )
        resolved = _without_resolved_columns(splits)
        resolved[TRAIN] = with_columns(resolved[TRAIN], *_columns(found, class_names(train, CANDIDATES) or []))
        facts = {"settings": settings.as_dict(), "evidence": asdict(resolver.evidence)}
        resolved = record(resolved, "resolving", facts | {"calibration": found.record.as_dict()})
        resolution = read_resolution(resolved[TRAIN])
        findings = resolution.metrics, resolution.voters
        rows = resolution.overruled.tolist(), resolution.outside.tolist()
        return ResolvingResult(like(given, resolved), *findings, *rows, resolved, resolution, resolver.found)

    return finish


def _without_resolved_columns(splits: Splits) -> Splits:
    """Ours are replaced. The user's own columns of these names are kept under another."""
    if is_resolved(splits[TRAIN]):
        return {split: without_columns(dataset, *RESOLVED_COLUMNS) for split, dataset in splits.items()}
    for name in RESOLVED_COLUMNS:
        if having := [split for split, dataset in splits.items() if name in dataset.column_names]:
            notify(f"The data's own column {name!r} is kept as 'source_{name}'.")
            splits = splits | {split: set_aside(splits[split], name) for split in having}
    return dict(splits)


def _columns(found: Calibrated, names: list[str]) -> list[Dataset]:
    columns = [
        labels_column(RESOLVED_LABEL, found.beliefs.best, names),
        one_column(RESOLVED_CONFIDENCE, pa.array(found.confidences), Value("float64"), digest(found.confidences)),
        beliefs_column(found.beliefs, names),
    ]
    if found.accepted is not None:
        columns.append(one_column(RESOLVED_ACCEPTED, pa.array(found.accepted), Value("bool"), digest(found.accepted)))
    return columns
