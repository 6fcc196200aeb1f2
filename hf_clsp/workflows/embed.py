"""Add an `embedding` column."""

from pathlib import Path

from hf_clsp.core.columns import EMBEDDING
from hf_clsp.core.errors import InputError, listing, option, require_whole_number
from hf_clsp.embedding.encoder import Encode, choose_encoder
from hf_clsp.embedding.images import find_image_column
from hf_clsp.embedding.shards import embed_images
from hf_clsp.plumbing.progress import notify
from hf_clsp.plumbing.tables import with_columns
from hf_clsp.sources.embedding_column import standardise_embeddings
from hf_clsp.workflows.history import mark_edited, record
from hf_clsp.workflows.splits import Data, as_splits, like


def embed(
    data: Data,
    encoder: str | Path | Encode | None = None,
    *,
    image_column: str | None = None,
    image_size: int | None = None,
    batch_size: int | None = None,
) -> Data:
    """Embed the images of every split into an `embedding` column. A second run takes them from the cache.

    Args:
        data: A `Dataset` or a `DatasetDict`. It is not changed, and the result's images keep their bytes.
        encoder: A Hub id, a model's folder, `"blip2"`, `"pixels"`, or a callable from a list of RGB `PIL` images to
            one vector each. Without it, embeddings that are there already stay; otherwise the encoder is BLIP-2 on
            a CUDA GPU and `facebook/dinov2-small` elsewhere.
        image_column: The column to embed, if several hold images.
        image_size: Resize whole images to this many pixels a side, in place of the encoder's own resizing and
            cropping. Smaller is faster.
        batch_size: How many images the encoder gets at once; 32 by default.
    """
    batch_size = 32 if batch_size is None else require_whole_number("The batch size", batch_size, least=1)
    splits = as_splits(data, needs_train=False)
    if encoder is None:
        splits = standardise_embeddings(splits, None)
    first = next(iter(splits.values()))
    if encoder is None and EMBEDDING in first.column_names:
        if image_column is not None or image_size is not None:
            notify(f"The data's own embeddings are used. To embed its images anew, give {option('encoder')}.")
        return like(data, splits)

    if (column := find_image_column(first, image_column)) is None:
        raise InputError(_nothing_to_embed(first.column_names))
    chosen = choose_encoder(encoder, image_size)
    embeddings = embed_images(splits, column, chosen, batch_size)
    splits = {split: with_columns(dataset, embeddings[split]) for split, dataset in splits.items()}
    # Sets that were pruned before were not pruned with these embeddings.
    splits = mark_edited(splits, "pruning")
    return like(data, record(splits, "embedding", chosen.facts | {"column": column}))


def _nothing_to_embed(columns: list[str]) -> str:
    if EMBEDDING in columns:
        return f"There are no images for the encoder. Leave out {option('encoder')} to use the column {EMBEDDING!r}."
    return (
        f"There is no column {EMBEDDING!r} and none with images, only {listing(columns)}. "
        f"Name one with {option('embedding_column')} or {option('image_column')}."
    )
