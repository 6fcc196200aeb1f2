"""The stages from a source to a dataset folder on the Hub, which the commands share."""

from dataclasses import dataclass
from pathlib import Path

from datasets import DatasetDict

from hf_clsp.api.simulate import simulate
from hf_clsp.core.columns import EMBEDDING, TRAIN
from hf_clsp.core.errors import InputError, flag_of
from hf_clsp.core.manifest import DEFAULT_CONFIG
from hf_clsp.core.presets import BENCHMARKS, ENCODER, Preset, find_preset
from hf_clsp.dataset.images import find_image_column
from hf_clsp.dataset.provenance import note_source
from hf_clsp.dataset.tables import Splits
from hf_clsp.embedding.embed import embed
from hf_clsp.neighbours.cache import caches_in
from hf_clsp.publishing.folder import check_dataset_folder
from hf_clsp.runtime.messages import logger
from hf_clsp.runtime.sharing import team
from hf_clsp.simulation.simulate import check_simulation
from hf_clsp.sources.load import load_splits
from hf_clsp.sources.locate import HUB_PREFIX, find_our_config
from hf_clsp.sources.options import SourceOptions


@dataclass(frozen=True)
class Reading:
    source: str
    options: SourceOptions
    preset: str | None = None
    simulation: str | None = None
    imbalance: float | None = None
    noise: float = 0
    group_column: str | None = None
    seed: int = 0


@dataclass(frozen=True)
class Features:
    encoder: str | None = None
    image_column: str | None = None
    text_column: str | None = None
    feature_columns: list[str] | None = None
    image_size: int | None = None
    batch_size: int | None = None
    precision: str | None = None
    prompt: str | None = None
    # The user named a column or a file of embeddings.
    ready_made: bool = False


@dataclass(frozen=True)
class Output:
    folder: Path
    config_name: str
    repo_id: str | None = None


def read_source(reading: Reading, features: Features) -> DatasetDict:
    """The source in the dataset format, with any simulated sets."""
    simulation, options = reading.simulation, reading.options
    check_simulation(simulation, seed=reading.seed, imbalance=reading.imbalance, noise=reading.noise)
    if simulation is not None and options.ways_to_sets:
        raise InputError(f"--simulate and {options.ways_to_sets[0]} each give the candidate sets. Choose one.")
    if features.encoder is not None and features.ready_made:
        logger.info("--encoder was given, so the ready-made embeddings are not used.")
    splits = load_splits(
        reading.source, options, with_sets=simulation is None, with_embeddings=features.encoder is None
    )
    data = DatasetDict(note_preset(splits, find_preset(reading.preset)) if reading.preset else splits)
    if simulation is None and reading.imbalance is None and not reading.noise:
        return data
    return simulate(
        data,
        simulation,
        seed=reading.seed,
        imbalance=reading.imbalance,
        noise=reading.noise,
        group_column=reading.group_column,
    )


def add_embeddings(data: DatasetDict, features: Features, *, for_preset: bool) -> DatasetDict:
    """A preset's images get the paper's encoder, unless the user chose other features."""
    wants_papers = for_preset and not (features.encoder or features.ready_made)
    return embed(
        data,
        preset_encoder(data) if wants_papers else features.encoder,
        image_column=features.image_column,
        text_column=features.text_column,
        feature_columns=features.feature_columns,
        image_size=features.image_size,
        batch_size=features.batch_size,
        precision=features.precision,
        prompt=features.prompt,
    )


def check_output(output: Output, reading: Reading, lossy: list[str], new_features: list[str]) -> None:
    """Refuse now what would otherwise fail, or lose data, after the slow work. Only the first process writes.

    `lossy` names the settings with which the result lacks something of the source, and `new_features` those that
    replace its embeddings.
    """
    if team().rank:
        return
    check_dataset_folder(output.folder, output.config_name)
    source, config_name = Path(reading.source).expanduser(), reading.options.config_name
    if source.is_dir() and (ours := find_our_config(source, config_name)):
        folder, manifest = ours
        in_place = folder.resolve() == (output.folder / output.config_name).resolve()
        # Embeddings that came with the data cannot be made again.
        is_made_by_us = {"encoder", "standardised"} & set(manifest["provenance"].get("embedding", ()))
        lossy = lossy + (new_features if manifest["embedding_size"] and not is_made_by_us else [])
    else:
        is_same_repo = reading.source.removeprefix(HUB_PREFIX).lower() == (output.repo_id or "").lower()
        in_place = is_same_repo and not source.exists() and output.config_name == (config_name or DEFAULT_CONFIG)
    if in_place and lossy:
        raise InputError(
            f"With {flag_of(lossy[0])}, writing over the config that is being read would lose some of it. "
            "Give the result another --config."
        )


def caches_of(source: str, folder: Path) -> list[Path]:
    """Where a run from this source to this folder may find neighbours and scores."""
    return caches_in(folder, Path(source).expanduser())


def preset_encoder(splits: Splits) -> str | None:
    """BLIP-2, unless the source has embeddings and no images."""
    if EMBEDDING in splits[TRAIN].column_names and not find_image_column(splits[TRAIN], None):
        logger.info("The source has no images for BLIP-2, so its own embeddings are used.")
        return None
    return ENCODER


def note_preset(splits: Splits, preset: Preset) -> Splits:
    return note_source(splits, preset=preset.name, tables=preset.tables, credit=BENCHMARKS[preset.benchmark].credit)
