"""Resolve each training row's votes, scores or set to one label."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
from datasets import Dataset, Value

from hf_clsp.core.beliefs import Beliefs
from hf_clsp.core.columns import (
    CANDIDATES,
    GIVEN_COLUMNS,
    GIVEN_LABEL_SCORE,
    GIVEN_VOTER,
    RESOLVED_ACCEPTED,
    RESOLVED_COLUMNS,
    RESOLVED_CONFIDENCE,
    RESOLVED_LABEL,
    TRAIN,
)
from hf_clsp.core.digests import digest
from hf_clsp.core.errors import InputError, listing, option
from hf_clsp.dataset.label_tables import beliefs_column, is_resolved, labels_column
from hf_clsp.dataset.provenance import provenance_of, record
from hf_clsp.dataset.tables import (
    Splits,
    class_names,
    has_given_labels,
    one_column,
    set_aside,
    with_columns,
    without_columns,
)
from hf_clsp.embedding.class_names import class_texts, say_nothing
from hf_clsp.neighbours.cache import Found
from hf_clsp.neighbours.search import Neighbours, check_index
from hf_clsp.neighbours.settings import index_name
from hf_clsp.resolving.calibrate import Calibrated, calibrate, check_min_accuracy
from hf_clsp.resolving.given_labels import favouring, given_scores, held_out_scores, read_given_labels
from hf_clsp.resolving.resolver import Resolver, needs_names
from hf_clsp.resolving.settings import ResolvingSettings, check_size
from hf_clsp.runtime.messages import logger
from hf_clsp.sources.class_descriptions import read_class_descriptions
from hf_clsp.sources.splits import require_candidates, with_original_candidates

Descriptions = str | Path | Mapping[str, str]


@dataclass(frozen=True, eq=False)
class Resolved:
    splits: Splits
    search: Found | None


def resolve_again(splits: Splits, caches: Iterable[Path] = (), *, keep_min_accuracy: bool = True) -> Resolved:
    """Resolve splits in the dataset format that have new answers or fewer rows, with their stored settings."""
    settings = stored_settings(splits)
    try:
        check_min_accuracy(splits[TRAIN], settings.min_accuracy if keep_min_accuracy else None)
    except InputError as error:
        logger.warning(f"No row is marked as accepted any longer. {error}")
        keep_min_accuracy = False
    settings = settings if keep_min_accuracy else replace(settings, min_accuracy=None)
    return search_for_resolving(splits, settings, caches)()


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
    earlier = stored_settings(splits)
    if descriptions is None and earlier.class_descriptions:
        logger.info("Using the class descriptions that this data was resolved with before.")
    described = earlier.class_descriptions if descriptions is None else read_class_descriptions(descriptions, names)
    if needs_names(train) and say_nothing(class_texts(names, described or {})):
        raise InputError(
            f"This data has no labels, and class names such as {listing(names, most=3)} do not say what the classes "
            f"are. Name them in words, or describe them with {option('class_descriptions')}."
        )
    template = settings.class_template or earlier.class_template
    return replace(settings, class_descriptions=described, class_template=template)


def search_for_resolving(
    splits: Splits,
    settings: ResolvingSettings,
    caches: Iterable[Path] = (),
    neighbours: Neighbours | None = None,
) -> Callable[[], Resolved]:
    """Do the part that a launch's processes share, and return the rest, for the first."""
    splits = with_original_candidates(splits)
    resolver = Resolver(splits, settings, caches, neighbours)

    given = read_given_labels(splits[TRAIN])
    scores = {} if given is None else held_out_scores(splits, given, settings)

    def believe(checked: np.ndarray) -> Beliefs:
        beliefs = resolver.believe(checked)
        return beliefs if given is None else favouring(beliefs, given)

    def finish() -> Resolved:
        train = splits[TRAIN]
        found = calibrate(train, believe, resolver.votes, min_accuracy=settings.min_accuracy, seed=settings.seed)
        resolved = _without_resolved_columns(splits)
        resolved[TRAIN] = with_columns(resolved[TRAIN], *_columns(found, class_names(train, CANDIDATES) or []))
        if given is not None:
            scores[TRAIN] = given_scores(found.beliefs, given)
        for split, values in scores.items():
            column = one_column(GIVEN_LABEL_SCORE, pa.array(values, from_pandas=True), Value("float64"), digest(values))
            resolved[split] = with_columns(resolved[split], column)
        evidence = asdict(resolver.evidence)
        if resolver.votes.voter_names == (GIVEN_VOTER,):
            evidence["labels"] = "single labels"
        facts = {"settings": settings.as_dict(), "evidence": evidence}
        resolved = record(resolved, "resolving", facts | {"calibration": found.record.as_dict()})
        return Resolved(resolved, resolver.found)

    return finish


def _without_resolved_columns(splits: Splits) -> Splits:
    """Ours are replaced. The user's own columns of these names are kept under another."""
    names = [name for name in RESOLVED_COLUMNS if name not in GIVEN_COLUMNS or has_given_labels(splits[TRAIN])]
    if is_resolved(splits[TRAIN]):
        return {split: without_columns(dataset, *names) for split, dataset in splits.items()}
    for name in names:
        if having := [split for split, dataset in splits.items() if name in dataset.column_names]:
            logger.warning(f"The data's own column {name!r} is kept as 'source_{name}'.")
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
