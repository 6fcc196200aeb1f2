"""Give new rows the embeddings that a model was trained on, by the provenance that was saved with it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hf_clsp.core.arrow_types import is_text
from hf_clsp.core.columns import EMBEDDING, LABEL, find_column
from hf_clsp.core.errors import InputError, listing, option
from hf_clsp.core.provenance import Provenance
from hf_clsp.core.vectors import read_vectors
from hf_clsp.dataset.images import find_image_column
from hf_clsp.dataset.media import IMAGES, TEXTS
from hf_clsp.dataset.provenance import provenance_of
from hf_clsp.dataset.tables import Splits, arrow_column, column_type, with_columns
from hf_clsp.dataset.texts import find_text_column
from hf_clsp.embedding.encoder import Encoder, recorded_encoder
from hf_clsp.embedding.model import Encode
from hf_clsp.embedding.numeric import standardise_as_before
from hf_clsp.embedding.shards import embed_column
from hf_clsp.runtime.messages import logger
from hf_clsp.sources.own_columns import standardise_embeddings

_IDENTIFYING = ("encoder", "revision", "weights")
_ABSENT_IF_UNUSED = ("image_size", "prompt", "unit_length")


def with_models_embeddings(
    splits: Splits, record: dict[str, Any], encoder: str | Path | Encode | None, column: str | None
) -> Splits:
    """The data's own embeddings serve, unless they are known to be others or an encoder or column is named."""
    facts, first = record.get("provenance", {}).get("embedding", {}), next(iter(splits.values()))
    has_own = find_column(EMBEDDING, first.column_names) is not None
    if (names := facts.get("standardised")) and (not has_own or all(find_column(n, first.column_names) for n in names)):
        embeddings = standardise_as_before(splits, facts)
    elif has_own and encoder is None and column is None and not _are_others(provenance_of(splits), facts):
        return standardise_embeddings(splits, None)
    else:
        column, for_text = _raw_column(splits, column, record)
        chosen = _encoder(encoder, facts, for_text)
        # Embeddings that came with the data may have been scaled, which only the model's record shows.
        chosen = replace(chosen, unit_length=True) if record.get("inputs", {}).get("unit_length") else chosen
        embeddings, _ = embed_column(splits, column, TEXTS if for_text else IMAGES, chosen)
    return {split: with_columns(dataset, embeddings[split]) for split, dataset in splits.items()}


def with_matrix_as_trained(splits: Splits, record: dict[str, Any]) -> Splits:
    """Numbers without column names, for a model that was trained on standardised columns, may be raw or standardised.

    They are taken as whichever lies closer to the training rows.
    """
    facts = record.get("provenance", {}).get("embedding", {})
    if "standardised" not in facts:
        return splits
    ((split, rows),) = splits.items()
    matrix, spread = (
        read_vectors(arrow_column(rows, EMBEDDING), EMBEDDING, split, np.float64),
        np.array(facts["spread"]),
    )
    is_raw = matrix.shape[1] == len(spread)
    if is_raw and record.get("embedding_size") == len(spread):
        # Twice the negative log-likelihood of each reading, if every feature is normally distributed.
        as_raw = (((matrix - facts["mean"]) / spread) ** 2 + 2 * np.log(spread)).mean()
        is_raw = as_raw <= (matrix**2).mean()
    columns = listing(facts["standardised"], most=4)
    logger.info(
        f"The numbers are taken as raw values of {columns}. To give embeddings, name their column {EMBEDDING!r}."
        if is_raw
        else f"The numbers are taken as embeddings, already standardised. To give raw values, name them {columns}."
    )
    return standardise_as_before(splits, facts | {"standardised": [EMBEDDING]}) if is_raw else splits


def _are_others(provenance: Provenance, facts: dict[str, Any]) -> bool:
    own = provenance.get("embedding", {})
    if "encoder" not in own or "encoder" not in facts:
        return False
    differ = [own[key] != facts[key] for key in _IDENTIFYING if key in own and key in facts]
    return any(differ) or any((own.get(key) or None) != (facts.get(key) or None) for key in _ABSENT_IF_UNUSED)


def _raw_column(splits: Splits, named: str | None, record: dict[str, Any]) -> tuple[str, bool]:
    """The column to embed, and whether it holds text."""
    first, medium = next(iter(splits.values())), record.get("inputs", {}).get("embedded")
    facts = record.get("provenance", {}).get("embedding", {})
    found = find_column(named or facts.get("column") or "", first.column_names)
    holds_text = found is not None and is_text(column_type(first, found))
    may_be_images = medium == "images" or (medium is None and not holds_text)
    if may_be_images and (images := find_image_column(first, named or (None if holds_text else found))):
        return images, False
    if medium != "images" and (
        text := find_text_column(first, named or (found if holds_text else None), [LABEL], eager=True)
    ):
        return text, True
    raise InputError(
        f"The model was trained on embeddings of {medium or 'images or text'}, and the data has neither those "
        f"embeddings nor {medium or 'images or text'}. Its columns are {listing(first.column_names)}. Give other data, "
        f"or name a column with {option('column')}."
    )


def _encoder(given: str | Path | Encode | None, facts: dict[str, Any], for_text: bool) -> Encoder:
    if (chosen := recorded_encoder(facts, given, for_text=for_text)) is None:
        origin = (
            f"came from {facts['encoder']!r}, which cannot be found" if "encoder" in facts else "came with its data"
        )
        raise InputError(
            f"The model was trained on embeddings that {origin}. Name their encoder with {option('encoder')}, or give "
            f"data with an {EMBEDDING!r} column."
        )
    return chosen
