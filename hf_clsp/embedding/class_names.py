"""Embed the class names beside the rows, with the encoder that made the rows' embeddings."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from datasets import Dataset

from hf_clsp.core.arrow_types import is_text
from hf_clsp.core.columns import CANDIDATES, EMBEDDING, TRAIN, find_column
from hf_clsp.core.digests import digest
from hf_clsp.core.errors import InputError, option
from hf_clsp.core.vectors import normalise
from hf_clsp.dataset.images import find_image_column
from hf_clsp.dataset.media import TEXTS
from hf_clsp.dataset.provenance import checked_provenance, provenance_of
from hf_clsp.dataset.tables import Splits, arrow_cell, class_names, column_type, read_embeddings
from hf_clsp.embedding.choices import SIGLIP
from hf_clsp.embedding.encoder import choose_encoder, recorded_encoder
from hf_clsp.embedding.shards import embed_column
from hf_clsp.runtime.messages import logger

_FOR_PICTURES = "a photo of a {}."
# Half precision moves a vector by far less than this, and another encoder by far more.
_SAME_DIRECTION = 0.98


def class_texts(names: Sequence[str], descriptions: Mapping[str, str], template: str = "{}") -> list[str]:
    """Each class's description, or else its name as words, in the template."""
    words = (" ".join(re.sub(r"(?<=[a-z])(?=[A-Z])|[_./]", " ", name).split()) or "?" for name in names)
    return [descriptions.get(name) or template.replace("{}", each) for name, each in zip(names, words, strict=True)]


def say_nothing(texts: Sequence[str]) -> bool:
    """Whether most are only numbers, letters or codes, apart from words that all share: `c7`, `LABEL 1`, `B`."""
    words = [set(re.findall(r"\b(?![a-z]\b)[^\W\d_]+\b", text.lower())) for text in texts]
    shared = set.intersection(*words)
    return sum(each <= shared for each in words) > len(texts) / 2


def embed_class_names(
    splits: Splits, descriptions: Mapping[str, str] | None = None, template: str | None = None
) -> np.ndarray | None:
    """A unit vector for each class. None if the names say nothing, or no known encoder of the rows knows words."""
    names, descriptions = class_names(splits[TRAIN], CANDIDATES) or [], descriptions or {}
    if say_nothing(class_texts(names, descriptions)):
        return None
    has_pictures = provenance_of(splits).get("embedding", {}).get("knows_words")
    texts = class_texts(names, descriptions, template or (_FOR_PICTURES if has_pictures else "{}"))
    return None if (vectors := embed_like_the_rows(splits, texts)) is None else normalise(vectors)


def embed_like_the_rows(splits: Splits, texts: Sequence[str]) -> np.ndarray | None:
    """A vector for each of `texts`, none of them blank. An encoder that cannot be loaded is reported."""
    first, facts = next(iter(splits.values())), checked_provenance(splits).get("embedding", {})
    if (column := facts.get("column", "")) not in first.column_names:
        return None
    if not (has_texts := is_text(column_type(first, column))) and not facts.get("knows_words"):
        return None
    # Edited embeddings may only have been filtered or reordered, which the first row's own text shows.
    probe = arrow_cell(first, column, 0).to_pylist() if facts.get("edited") and has_texts else []
    try:
        if (encoder := recorded_encoder(facts, None, for_text=has_texts)) is None:
            return None
        encoder = replace(encoder, facts={}, faster=None)
        if encoder.load_for_words and not has_texts:
            encoder = replace(encoder, cache_key=digest(encoder.cache_key, "words"), load=encoder.load_for_words)
        rows = {"names": Dataset.from_dict({column: [*texts, *probe]})}
        vectors = read_embeddings(embed_column(rows, column, TEXTS, encoder)[0]["names"])[:]
    except InputError as error:
        logger.warning(f"The class names are not used, because the encoder of this data failed. {error}")
        return None
    own = normalise(read_embeddings(first)[:1])
    if own.shape[1] != vectors.shape[1] or (probe and np.sum(own * normalise(vectors[-1:])) < _SAME_DIRECTION):
        return None
    return vectors[: len(texts)]


def encoder_that_knows_words(splits: Splits, chosen: str | None, image_column: str | None = None) -> str | None:
    """The encoder for data whose class names must be understood. For texts, any will do."""
    train = splits[TRAIN]
    keeps_embeddings = chosen is None and image_column is None and find_column(EMBEDDING, train.column_names)
    if keeps_embeddings or not find_image_column(train, image_column):
        return chosen
    if chosen is None:
        logger.info(f"Encoder: {SIGLIP}, which can compare pictures with class names. --encoder chooses another.")
    elif not choose_encoder(chosen, None, for_text=False).load_for_words:
        raise InputError(
            f"{chosen!r} cannot compare pictures with class names, and this data has no labels. Leave out "
            f"{option('encoder')}, or choose a CLIP or SigLIP model."
        )
    return chosen or SIGLIP
