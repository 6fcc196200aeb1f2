"""Embed a column of images or texts shard by shard. Only rows that the cache lacks reach the model."""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice, starmap
from pathlib import Path
from typing import Any

import numpy as np
from datasets import Dataset, concatenate_datasets
from tqdm import tqdm

from hf_clsp.core.columns import EMBEDDING
from hf_clsp.core.digests import digest
from hf_clsp.core.errors import InputError, cause, cell
from hf_clsp.core.vectors import chunks, normalise
from hf_clsp.dataset.media import IMAGES, TEXTS, Medium, Shard, Survey
from hf_clsp.dataset.tables import Splits, read_embeddings, vectors_column
from hf_clsp.dataset.vector_store import Store, read_vectors_file, require_one_width
from hf_clsp.embedding.encoder import Encoder
from hf_clsp.embedding.model import DEFAULT_BATCH_SIZE, Model, ModelApart
from hf_clsp.embedding.precision import FEWEST_ROWS_FOR_TRIAL, drift, keeps_neighbours, trial_rows
from hf_clsp.runtime.apart import torch_would_clash
from hf_clsp.runtime.messages import logger
from hf_clsp.runtime.progress import progress
from hf_clsp.runtime.sharing import ahead, shared, shared_stream, team

ROWS_PER_SHARD = 1000
# Long texts come in smaller batches, so that the progress bar keeps moving.
_BYTES_PER_BATCH = 2**16
# torch raises a plain RuntimeError on the CPU and on Apple's GPU.
_OUT_OF_MEMORY = ("out of memory", "can't allocate memory", "not enough memory")


class Halving:
    """`encode`, on parts of each batch that are as large as have fitted so far."""

    def __init__(self, encode: Callable[[list[Any]], np.ndarray], batch_size: int) -> None:
        self._encode, self._most = encode, batch_size

    def __call__(self, inputs: list[Any]) -> list[np.ndarray]:
        parts, done = [], 0
        while part := inputs[done : done + self._most]:
            try:
                parts.append(self._encode(part))
                done += len(part)
            except (MemoryError, RuntimeError) as error:
                if not isinstance(error, MemoryError) and not any(words in str(error) for words in _OUT_OF_MEMORY):
                    raise
                if len(part) == 1:
                    raise InputError(
                        f"The encoder runs out of memory even on a single row ({cause(error):.100}). Choose a smaller "
                        "encoder or --image-size, or stop other programs that use the device."
                    ) from error
                self._most = len(part) // 2
                logger.warning(f"The encoder ran out of memory. It continues with {self._most} rows at a time.")
        return parts


@dataclass(frozen=True, eq=False)
class _Batch:
    shard: Shard
    rows: np.ndarray


class Runner:
    """Runs an encoder in batches. Its model is loaded when a row needs it, with `apart` in a process of its own."""

    def __init__(self, encoder: Encoder, medium: Medium, batch_size: int | None, *, apart: bool = False) -> None:
        self.encoder, self._medium, self._asked_size, self._apart = encoder, medium, batch_size, apart

    @cached_property
    def model(self) -> Model:
        is_apart = self.encoder.imports_torch and (self._apart or torch_would_clash())
        return ModelApart(self.encoder.load) if is_apart else self.encoder.load()

    @cached_property
    def batch_size(self) -> int:
        return self._asked_size or min(team().gather(self.model.batch_size()))

    def cut(self, rows: np.ndarray, sizes: np.ndarray) -> list[np.ndarray]:
        """A batch is padded to its longest text, so texts of similar length go together."""
        rows = rows[np.argsort(sizes[rows], kind="stable")] if self.encoder.pads else rows
        if self._asked_size or not self.encoder.pads:
            return [rows[part] for part in chunks(len(rows), self.batch_size)]
        batches = []
        while len(rows):
            fitting = np.sum(np.cumsum(sizes[rows[: self.batch_size]]) <= _BYTES_PER_BATCH)
            batches.append(rows[: min(max(fitting, DEFAULT_BATCH_SIZE), self.batch_size)])
            rows = rows[len(batches[-1]) :]
        return batches

    def run(
        self, decode: Callable[[Any], Any], items: Iterator[Any], batches: Sequence[np.ndarray]
    ) -> Generator[np.ndarray, None, None]:
        """The vectors of each batch, whose rows `items` lists one after another."""
        model = self.model

        def prepare(item: Any) -> Any:
            return model.prepare(decode(item))

        # Texts need no work ahead of the model.
        ready = (prepare(item) for item in items) if self._medium is TEXTS else ahead(prepare, items, self.batch_size)
        with closing(ready):
            for rows in batches:
                parts = self._encode(list(islice(ready, len(rows))))
                require_one_width({part.shape[1] for part in parts})
                yield np.concatenate(parts)

    def run_alone(self, decode: Callable[..., Any], items: list[Any]) -> np.ndarray:
        """The vectors of a few rows, without a word to the other processes."""
        model = self.model
        embed = Halving(lambda part: model.embed(list(starmap(decode, part))), self._asked_size or model.batch_size())
        return np.concatenate(embed(items))

    @cached_property
    def _encode(self) -> Halving:
        model = self.model
        return Halving(lambda prepared: _as_vectors(model.encode(prepared), len(prepared)), self.batch_size)


def embed_column(
    splits: Splits, column: str, medium: Medium, encoder: Encoder, batch_size: int | None = None
) -> tuple[Splits, dict[str, Any]]:
    """For each split, a dataset with the one column `embedding`; and the facts of the encoder as it was run."""
    shards = [shard for split, dataset in splits.items() for shard in _cut_into_shards(dataset, column, split, medium)]
    total, surveys = sum(shard.length for shard in shards), []
    team().require_same("encoders or rows", (encoder.cache_key, total))
    with progress(f"Checking {medium.plural}", total) as bar:
        for survey in shared(Shard.survey, shards, threaded=medium is IMAGES):
            surveys.append(survey)
            bar.update(len(survey.keys))
    runner = Runner(encoder, medium, batch_size)
    # One machine without bfloat16 decides for all.
    if all(team().gather(encoder.faster is not None)) and encoder.faster and total >= FEWEST_ROWS_FOR_TRIAL:
        runner = _after_trial(runner, Runner(encoder.faster, medium, batch_size), shards, surveys)
    elif "precision" in encoder.facts:
        logger.info(f"Precision: {encoder.facts['precision']}.")
    paths = fill_store(Store(runner.encoder.cache_key), shards, surveys, runner)

    parts = [Dataset.from_file(str(path)) for path in paths]
    require_one_width({part.info.features[EMBEDDING].length for part in parts})
    embedded = {
        split: concatenate_datasets([part for part, shard in zip(parts, shards, strict=True) if shard.split == split])
        for split in splits
    }
    if encoder.unit_length:
        embedded = {
            name: vectors_column(EMBEDDING, normalise(read_embeddings(rows))) for name, rows in embedded.items()
        }
    return embedded, runner.encoder.facts


def fill_store(
    store: Store, shards: list[Shard], surveys: list[Survey], runner: Runner, *, quiet: bool = False
) -> list[Path]:
    """For each shard, the file in the cache that holds its vectors in order."""
    new_rows = _new_rows(store, surveys)
    total, to_embed = sum(shard.length for shard in shards), sum(map(len, new_rows.values()))
    plural = shards[0].medium.plural
    if to_embed < total and not quiet:
        logger.info(f"Reusing cached embeddings for {total - to_embed:,} of {total:,} {plural}.")
    doubtful = [_Batch(shards[n], rows[~surveys[n].looks_whole[rows]]) for n, rows in new_rows.items()]
    list(shared(_require_whole, [batch for batch in doubtful if len(batch.rows)]))

    cuts = {n: runner.cut(rows, surveys[n].sizes) if len(rows) else [] for n, rows in new_rows.items()}
    batches = [_Batch(shards[n], rows) for n, cut in cuts.items() for rows in cut]
    with (
        progress("Embedding", to_embed, unit=plural, delay=np.inf if quiet or not to_embed else 0) as bar,
        closing(shared_stream(lambda own: _embed_batches(own, runner), batches)) as results,
    ):
        for number, cut in cuts.items():
            _embed_shard(shards[number], surveys[number].keys, cut, results, store, bar)
    return [store.path_of(survey.keys) for survey in surveys]


def _after_trial(full: Runner, faster: Runner, shards: list[Shard], surveys: list[Survey]) -> Runner:
    """`faster` if it keeps these rows' neighbours. Every process tries, and all must agree."""
    places = trial_rows([survey.keys for survey in surveys])
    keys = np.array([surveys[number].keys[row] for number, row in places])

    def vectors(runner: Runner) -> np.ndarray:
        """They are cached, so that a second run makes the same choice, and without a model."""
        if not (store := Store(digest(runner.encoder.cache_key, "trial"))).has_file(keys):
            logger.info(f"Trying {runner.encoder.facts['precision']} on {len(keys)} {shards[0].medium.plural}.")
            store.write(keys, runner.run_alone(lambda n, row: shards[n].decode(shards[n].cells(), row), places))
        return read_vectors_file(store.path_of(keys))

    exact = vectors(full)
    try:
        found = drift(exact, vectors(faster))
    # Some models have a step that cannot take bfloat16.
    except (InputError, RuntimeError):
        found = np.nan
    return faster if keeps_neighbours(float(np.max(team().gather(found))), shards[0].medium.plural) else full


def _cut_into_shards(dataset: Dataset, column: str, split: str, medium: Medium) -> list[Shard]:
    if column not in dataset.column_names:
        raise InputError(f"Split {split!r} has no column {column!r} to embed. Add it, or leave that split out.")
    table = dataset.select_columns(column).with_format("arrow")

    def shard(rows: slice) -> Shard:
        return Shard(lambda: table[rows][column], rows.stop - rows.start, medium, column, split, rows.start)

    return [shard(rows) for rows in chunks(len(table), ROWS_PER_SHARD)]


def _new_rows(store: Store, surveys: list[Survey]) -> dict[int, np.ndarray]:
    """For each shard whose file is still to be made, the rows that must be embedded.

    Machines need not share a cache, so what any of them lacks is embedded for all.
    """
    is_made = np.all(team().gather([store.has_file(survey.keys) for survey in surveys]), axis=0)
    if not (lacking := np.flatnonzero(~is_made).tolist()):
        return {}
    keys = [surveys[number].keys for number in lacking]
    is_known = np.all(team().gather(store.has_rows(np.concatenate(keys))), axis=0)
    parts = np.split(is_known, np.cumsum([len(own) for own in keys])[:-1])
    return {number: np.flatnonzero(~known) for number, known in zip(lacking, parts, strict=True)}


def _require_whole(batch: _Batch) -> None:
    """So that a file that is cut short, or no picture at all, is named now and not hours later."""
    cells = batch.shard.cells()
    for row in batch.rows:
        batch.shard.decode(cells, row)


def _embed_batches(batches: Sequence[_Batch], runner: Runner) -> Iterator[np.ndarray]:
    cells_of = lru_cache(maxsize=1)(lambda shard: shard.cells())
    items = ((batch.shard, cells_of(batch.shard), row) for batch in batches for row in batch.rows)
    with closing(runner.run(lambda item: Shard.decode(*item), items, [batch.rows for batch in batches])) as results:
        for batch, vectors in zip(batches, results, strict=False):
            require_finite(vectors, batch.shard.column, batch.shard.split, batch.shard.first_row + batch.rows)
            yield vectors


def _embed_shard(
    shard: Shard, keys: np.ndarray, batches: list[np.ndarray], results: Iterator[np.ndarray], store: Store, bar: tqdm
) -> None:
    done: list[np.ndarray] = []
    try:
        for vectors in islice(results, len(batches)):
            require_one_width({part.shape[1] for part in (*done[:1], vectors)})
            done.append(vectors)
            bar.update(len(vectors))
    # What was finished before a broken picture or Ctrl-C is kept too.
    finally:
        if done:
            rows = np.concatenate(batches[: len(done)])
            store.add(keys[np.sort(rows)], np.concatenate(done)[np.argsort(rows)])
    if sum(map(len, batches)) < shard.length:
        store.write(keys, store.read(keys))


def require_finite(vectors: np.ndarray, column: str, split: str, rows: np.ndarray) -> None:
    if not (is_finite := np.isfinite(vectors).all(axis=1)).all():
        raise InputError(
            f"{cell(column, split, rows[is_finite.argmin()])}: the encoder returned NaN or infinity for this row. "
            "Check the encoder. If it computes in half precision, give --precision float32."
        )


def _as_vectors(output: Any, num_inputs: int) -> np.ndarray:
    # An `Embedder` answers with a column.
    if isinstance(output, Mapping) and EMBEDDING in output:
        output = output[EMBEDDING]
    if hasattr(output, "detach"):
        output = output.detach().float().cpu().numpy()
    wanted = f"The encoder must return one vector for each of the {num_inputs} inputs that it is given"
    try:
        vectors = np.asarray(output, dtype=np.float32)
    except (TypeError, ValueError) as error:
        raise InputError(f"{wanted}, all of one length: {cause(error)}.") from error
    if vectors.ndim != 2 or len(vectors) != num_inputs or not vectors.size:
        raise InputError(f"{wanted}, but returned shape {vectors.shape}.")
    return vectors
