"""`embed` as a function for `Dataset.map`."""

import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import PIL.Image
import pyarrow as pa
from datasets import Dataset, Image
from filelock import FileLock, Timeout

from hf_clsp._version import __version__
from hf_clsp.core.columns import EMBEDDING, TRAIN
from hf_clsp.core.errors import InputError, listing, require_whole_number
from hf_clsp.core.vectors import chunks, normalise, vectors_to_arrow
from hf_clsp.dataset.images import as_rgb, find_image_column
from hf_clsp.dataset.label_copies import columns_that_spell_labels
from hf_clsp.dataset.map_batches import as_dataset, require_batch, table_of, with_table_columns
from hf_clsp.dataset.media import IMAGES, TEXTS, Medium, Shard
from hf_clsp.dataset.texts import find_text_column
from hf_clsp.dataset.traces import EmbedderNote, note_embedder
from hf_clsp.dataset.vector_store import Store, read_vectors_file, require_one_width
from hf_clsp.embedding.choices import TRAINED_ENCODERS, check_precision, has_cuda
from hf_clsp.embedding.encoder import Encoder, check_image_size, choose_encoder, default_image_encoder
from hf_clsp.embedding.model import Encode
from hf_clsp.embedding.shards import Runner, fill_store, require_finite
from hf_clsp.runtime.apart import libraries_clash
from hf_clsp.runtime.messages import logger

# `map` does not say which split a batch is from. This stands in for its name in an error.
_SOME_SPLIT = "?"
_IMPORTED_IN = os.getpid()


@dataclass(frozen=True)
class _Settings:
    encoder: str | Path | Encode | None
    image_column: str | None
    text_column: str | None
    image_size: int | None
    batch_size: int | None
    precision: str | None
    prompt: str | None
    normalize: bool


@dataclass
class _Work:
    """What one process has set up so far. It is never pickled, so the fingerprint is the same before and after use."""

    process: int = field(default_factory=os.getpid)
    encoders: dict[Medium, Encoder] = field(default_factory=dict)
    runners: dict[Medium, Runner] = field(default_factory=dict)
    stores: dict[tuple[str, Medium], Store] = field(default_factory=dict)
    # The column to embed, by the names of all columns.
    columns: dict[tuple[str, ...], tuple[str, Medium]] = field(default_factory=dict)


class Embedder:
    """Adds an `embedding` column to images or texts: `data.map(hf_clsp.Embedder("blip2"), batched=True)`.

    It works on a `Dataset`, a `DatasetDict` and a stream, and shares the cache of `embed`. The processes of an
    `accelerate launch` share the work, and each gets the whole result. The model is loaded when a row needs it.

    Args:
        encoder: As for `embed`.
        image_column: The images to embed.
        text_column: The texts to embed.
        image_size: As for `embed`.
        batch_size: How many rows the encoder gets at once, whatever the `batch_size` of `map`.
        precision: As for `embed`, but `"auto"` never takes bfloat16: batches and processes that see different rows
            could not agree on it.
        prompt: As for `embed`.
        normalize: Scale each vector to length 1, so that L2 distance and inner product both rank rows by cosine.
    """

    def __init__(
        self,
        encoder: str | Path | Encode | None = None,
        *,
        image_column: str | None = None,
        text_column: str | None = None,
        image_size: int | None = None,
        batch_size: int | None = None,
        precision: str | None = None,
        prompt: str | None = None,
        normalize: bool = True,
    ) -> None:
        check_precision(precision)
        if image_column is not None and text_column is not None:
            raise InputError("Give either image_column or text_column, not both.")
        if str(encoder).lower() in TRAINED_ENCODERS:
            raise InputError(
                f"{encoder!r} is trained on the whole dataset, and an Embedder sees one batch at a time. "
                f"Use `Embedder(hf_clsp.train_encoder(data, method={encoder!r}))`."
            )
        batch_size = None if batch_size is None else require_whole_number("The batch size", batch_size, least=1)
        self._settings = _Settings(
            encoder, image_column, text_column, check_image_size(image_size), batch_size, precision, prompt, normalize
        )
        self._work = _Work()
        # For the fingerprint: a new commit of the model, or new files in its folder, must not find old results.
        # The default encoder depends on the device, and on data that is still to come.
        likely = TEXTS if text_column is not None or prompt is not None else IMAGES
        known = (has_cuda(), default_image_encoder()) if encoder is None else self._encoder(likely).cache_key
        self._identity = (__version__, known)

    def __call__(self, batch: Any, indices: Sequence[int] | None = None) -> Any:
        """`indices`, from `with_indices=True`, only let an error name its row in the dataset."""
        # With `input_columns`, or as the encoder of `predict`, the batch is the column itself.
        if isinstance(batch, list):
            batch = {self._settings.image_column or self._settings.text_column or "text": batch}
        require_batch(batch, "An Embedder", "data.map(embedder, batched=True)")
        if isinstance(indices, int):
            raise InputError("An Embedder takes no rank. Leave out with_rank; for several GPUs, use accelerate launch.")
        table = table_of(batch)
        try:
            vectors = self._embed(batch, table, indices[0] if indices else 0)
        except InputError as error:
            place = "" if indices else " of a batch (with_indices=True counts the rows of the dataset)"
            error.args = (str(error).replace(f" of split {_SOME_SPLIT!r}", place),)
            raise
        vectors = normalise(vectors) if self._settings.normalize else vectors
        if table is None:
            return {EMBEDDING: vectors}
        column = vectors_to_arrow(vectors)
        # From Arrow's own scalars `map` infers lists of a fixed length, which it does not from an array.
        return with_table_columns(table, pa.table({EMBEDDING: column})) if batch is table else {EMBEDDING: list(column)}

    def __getstate__(self) -> dict[str, Any]:
        return {"_settings": self._settings, "_identity": self._identity}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _work=_Work())

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """A stream copies its functions, and each copy would load the model again."""
        return self

    def __repr__(self) -> str:
        return f"Embedder({self._settings.encoder!r})"

    def _embed(self, batch: Any, table: pa.Table | None, first_row: int) -> np.ndarray:
        # A forked worker, of a DataLoader for one, must not share the parent's model or its pipe.
        if self._work.process != os.getpid():
            self._work = _Work()
        rows = _as_table(batch) if table is None else table
        column, medium = self._column(rows, list(batch) if table is None else table.column_names)
        shard = Shard(lambda: rows[column], len(rows), medium, column, _SOME_SPLIT, first_row)
        runner = self._runner(medium)
        if table is None:
            return _embed_uncached(shard, batch[column], runner)
        if is_first_batch := (column, medium) not in self._work.stores:
            self._work.stores[column, medium] = Store(runner.encoder.cache_key)
        vectors = embed_with_others(shard, self._work.stores[column, medium], runner)
        if is_first_batch:
            scaling = {"unit_length": True} if self._settings.normalize else {}
            facts = runner.encoder.facts | {"column": column} | scaling
            note_embedder(EmbedderNote(facts, runner.encoder.cache_key, medium is TEXTS, vectors.shape[1]))
        return vectors

    def _column(self, table: pa.Table, names: list[str]) -> tuple[str, Medium]:
        if (key := tuple(names)) not in self._work.columns:
            self._work.columns[key] = _choose_column(as_dataset(table), names, self._settings)
        return self._work.columns[key]

    def _encoder(self, medium: Medium) -> Encoder:
        if medium not in self._work.encoders:
            given = self._settings
            self._work.encoders[medium] = choose_encoder(
                given.encoder,
                given.image_size,
                for_text=medium is TEXTS,
                precision=given.precision,
                prompt=given.prompt,
            )
        return self._work.encoders[medium]

    def _runner(self, medium: Medium) -> Runner:
        if medium not in self._work.runners:
            # In a worker of `num_proc`, torch would wait forever for the threads that its parent had started.
            if is_forked := os.getpid() != _IMPORTED_IN and "torch" in sys.modules:
                sys.modules["torch"].set_num_threads(1)
            # On macOS, the user's next line may well be `add_faiss_index`.
            apart = libraries_clash() and "torch" not in sys.modules
            # A forked process cannot use CUDA once its parent has, even only to ask for a card.
            apart = apart or (is_forked and has_cuda())
            self._work.runners[medium] = Runner(self._encoder(medium), medium, self._settings.batch_size, apart=apart)
        return self._work.runners[medium]


def _choose_column(rows: Dataset, names: list[str], settings: _Settings) -> tuple[str, Medium]:
    """As `embed` does, from the first batch."""
    images = None if settings.text_column else find_image_column(rows, settings.image_column)
    column = images or find_text_column(
        rows, settings.text_column, columns_that_spell_labels({TRAIN: rows}), eager=True
    )
    if column is None:
        raise InputError(
            f"There are no images or texts among {listing(names)}. Name them with image_column or text_column. "
            "If the dataset has a format such as 'torch', call `with_format(None)` first. Numeric columns need "
            "hf_clsp.embed, which standardises them over the whole dataset."
        )
    if len(names) > 1 and not (settings.image_column or settings.text_column):
        logger.info(f"Embedding the column {column!r}.")
    return column, IMAGES if images else TEXTS


def _as_table(batch: Mapping[str, Any]) -> pa.Table:
    """The columns that could be embedded. Images that are decoded already get empty cells."""
    columns = {}
    for name, values in batch.items():
        first = next((value for value in values if value is not None), None)
        if isinstance(first, PIL.Image.Image):
            columns[name] = pa.nulls(len(values), Image.pa_type)
        elif isinstance(first, str | bytes) or (isinstance(first, dict) and first.keys() == {"bytes", "path"}):
            columns[name] = pa.array(list(values))
    return pa.table(columns)


def _embed_uncached(shard: Shard, values: Sequence[Any], runner: Runner) -> np.ndarray:
    """For a stream, which may be larger than the disk."""
    cells = shard.cells()

    def decode(row: int) -> Any:
        return as_rgb(values[row]) if isinstance(values[row], PIL.Image.Image) else shard.decode(cells, row)

    sizes = shard.survey().sizes if shard.medium is TEXTS else np.zeros(shard.length)
    order = np.concatenate(batches := runner.cut(np.arange(shard.length), sizes))
    parts = list(runner.run(decode, iter(order.tolist()), batches))
    require_one_width({part.shape[1] for part in parts})
    vectors = np.concatenate(parts)[np.argsort(order)]
    require_finite(vectors, shard.column, shard.split, shard.first_row + np.arange(shard.length))
    return vectors


def embed_with_others(shard: Shard, store: Store, runner: Runner) -> np.ndarray:
    """The shard's vectors. A process starts with its own part, and then takes any that no other has begun.

    The processes share a batch through the cache, and exchange no messages: a script may map in one process while
    the others wait, or map other rows in each.
    """
    size, rank = int(os.environ.get("WORLD_SIZE", 1)), int(os.environ.get("RANK", 0))
    parts = [_part(shard, rows) for rows in chunks(shard.length, -(-shard.length // size))]
    surveys = [part.survey() for part in parts]
    vectors: dict[int, np.ndarray] = {}

    def embed(number: int) -> None:
        (path,) = fill_store(store, [parts[number]], [surveys[number]], runner, quiet=True)
        vectors[number] = read_vectors_file(path)

    if size == 1:
        embed(0)
        return vectors[0]
    own_first = [(rank + step) % len(parts) for step in range(len(parts))]
    # The second round waits for the parts that were taken. A process that dies gives up its lock.
    for patience in (0, -1):
        for number in [number for number in own_first if number not in vectors]:
            with suppress(Timeout), FileLock(store.path_of(surveys[number].keys).with_suffix(".lock"), patience):
                embed(number)
    require_one_width({part.shape[1] for part in vectors.values()})
    return np.concatenate([vectors[number] for number in range(len(parts))])


def _part(shard: Shard, rows: slice) -> Shard:
    cells = shard.cells()[rows]
    return replace(shard, cells=lambda: cells, length=len(cells), first_row=shard.first_row + rows.start)
