"""Add an `embedding` column."""

from collections.abc import Sequence
from pathlib import Path

from datasets import DatasetDict

from hf_clsp.core.columns import (
    EMBEDDING,
    find_column,
)
from hf_clsp.core.errors import InputError, listing, option, require_whole_number
from hf_clsp.dataset.images import find_image_column, holds_images
from hf_clsp.dataset.label_copies import columns_that_spell_labels
from hf_clsp.dataset.media import IMAGES, TEXTS
from hf_clsp.dataset.provenance import mark_edited, record
from hf_clsp.dataset.tables import Splits, with_columns
from hf_clsp.dataset.texts import find_text_column, text_columns
from hf_clsp.embedding.choices import AUTO, TRAINED_ENCODERS, check_precision
from hf_clsp.embedding.encoder import choose_encoder
from hf_clsp.embedding.feature_columns import find_feature_columns
from hf_clsp.embedding.model import Encode
from hf_clsp.embedding.numeric import embed_numbers
from hf_clsp.embedding.shards import embed_column
from hf_clsp.embedding.train_encoder import train_encoder
from hf_clsp.runtime.messages import logger
from hf_clsp.sources.align import align_columns
from hf_clsp.sources.own_columns import standardise_embeddings
from hf_clsp.sources.splits import Data, as_splits, like


def embed(
    data: Data,
    encoder: str | Path | Encode | None = None,
    *,
    image_column: str | None = None,
    text_column: str | None = None,
    feature_columns: Sequence[str] | None = None,
    image_size: int | None = None,
    batch_size: int | None = None,
    precision: str | None = None,
    prompt: str | None = None,
) -> Data:
    """Give every split an `embedding` column. Rows that were embedded before come from the cache.

    Unless an encoder or a column is named, embeddings that are there already stay. Otherwise they come from the first
    of: images, a text column, the numeric columns.

    Args:
        data: A `Dataset` or a `DatasetDict`. It is not changed, and the result's images keep their bytes.
        encoder: A Hub id, a model's folder, a short name such as `"blip2"` or `"pixels"`, or a callable from a list
            of RGB `PIL` images or of texts to one vector each. For images the default is BLIP-2 on a CUDA GPU of 8 GB
            or more and `facebook/dinov2-small` elsewhere, and for text `sentence-transformers/all-MiniLM-L6-v2`.
        image_column: The images to embed.
        text_column: The texts to embed.
        feature_columns: The numeric columns to standardise.
        image_size: Resize whole images to this many pixels a side, in place of the encoder's own resizing and
            cropping. Smaller is faster.
        batch_size: The most rows that the encoder gets at once. The default suits the model and the device, and is 32
            for a callable. It is halved when memory runs out.
        precision: What a pretrained encoder computes in: `"float32"`, `"float16"` or `"bfloat16"`. The default,
            `"auto"`, is float16 on a CUDA GPU; bfloat16 on a CPU that has it, if a trial on some rows shows that the
            neighbours stay; and otherwise float32.
        prompt: A text to put before each text, such as `"query: "`, or the name of one of the encoder's own prompts.
            The default is the encoder's default prompt, if it has one.
    """
    check_precision(precision)
    batch_size = None if batch_size is None else require_whole_number("The batch size", batch_size, least=1)
    named = [choice for choice in (image_column, text_column, feature_columns) if choice is not None]
    if len(named) > 1 or (feature_columns is not None and encoder is not None):
        raise InputError("Embed one thing: images or a text with an encoder, or numeric columns without one.")
    for_encoder = {"image_size": image_size, "prompt": prompt, "precision": None if precision == AUTO else precision}
    ignored = " and ".join(option(name) for name, value in for_encoder.items() if value is not None)
    splits = as_splits(data, needs_train=False)
    if encoder is None and not named:
        splits = standardise_embeddings(splits, None)
        if EMBEDDING in next(iter(splits.values())).column_names:
            if ignored:
                logger.warning(
                    f"Ignoring {ignored}: the data's own embeddings are used. To embed its rows again, give "
                    f"{option('encoder')}."
                )
            return like(data, splits)

    # Splits that cannot share their columns are better refused before the slow work.
    splits = align_columns(splits)
    first, spell_labels = next(iter(splits.values())), columns_that_spell_labels(splits)
    images = None if text_column or feature_columns else find_image_column(first, image_column)
    numbers = [] if images or encoder is not None else find_feature_columns(first, feature_columns, spell_labels)
    texts = None if images or feature_columns else find_text_column(first, text_column, spell_labels, eager=not numbers)
    if texts and numbers:
        logger.info(
            f"Features: the text in {texts!r}. The numeric columns {listing(numbers)} are not used; "
            "--feature-columns chooses them."
        )
    if column := images or texts:
        if images and isinstance(encoder, str) and encoder.lower() in TRAINED_ENCODERS:
            encoder = train_encoder(DatasetDict(splits), method=encoder, image_size=image_size, image_column=images)
        chosen = choose_encoder(encoder, image_size, for_text=not images, precision=precision, prompt=prompt)
        embeddings, facts = embed_column(splits, column, IMAGES if images else TEXTS, chosen, batch_size)
        facts = facts | {"column": column}
    elif numbers and prompt:
        raise InputError(f"--prompt is for texts, and none were found. Name them with {option('text_column')}.")
    elif numbers:
        logger.info(f"Features: {listing(numbers)}, standardised. --feature-columns chooses others.")
        if ignored:
            logger.warning(f"Ignoring {ignored}: numeric columns need no encoder.")
        embeddings, facts = embed_numbers(splits, numbers)
    else:
        raise InputError(_nothing_to_embed(first.column_names, encoder is not None))

    splits = {split: with_columns(dataset, embeddings[split]) for split, dataset in splits.items()}
    # Sets that were pruned before were not pruned with these embeddings.
    return like(data, record(mark_edited(splits, "pruning"), "embedding", facts))


def has_features(splits: Splits) -> bool:
    """Whether the data has embeddings, or anything that `embed` could make them from."""
    first, spell_labels = next(iter(splits.values())), columns_that_spell_labels(splits)
    return bool(
        find_column(EMBEDDING, first.column_names)
        or any(holds_images(first, name) for name in first.column_names)
        or find_feature_columns(first, None, spell_labels)
        or text_columns(first, spell_labels, eager=True)
    )


def _nothing_to_embed(columns: list[str], has_encoder: bool) -> str:
    if has_encoder:
        return f"There are no images or texts for the encoder, only {listing(columns)}. Leave out {option('encoder')}."
    return (
        f"There are no features: no column {EMBEDDING!r}, and no images, texts or numbers among {listing(columns)}. "
        "Name some with --embedding-column, --text-column or --feature-columns, or add them with --embeddings. "
        "Without features, sets can be built but not pruned."
    )
