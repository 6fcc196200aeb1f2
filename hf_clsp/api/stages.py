"""The stages from a source to a dataset folder on the Hub, which the commands share."""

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
from hf_clsp.neighbours.cache import caches_in
from hf_clsp.publishing.folder import check_dataset_folder
from hf_clsp.runtime.messages import logger
from hf_clsp.runtime.sharing import team
from hf_clsp.simulation.simulate import check_simulation
from hf_clsp.sources.load import load_splits
from hf_clsp.sources.locate import HUB_PREFIX, find_our_config
from hf_clsp.sources.options import SourceOptions


def read_source(
    source: str,
    options: SourceOptions,
    *,
    with_embeddings: bool,
    preset: str | None = None,
    simulation: str | None = None,
    imbalance: float | None = None,
    noise: float = 0,
    group_column: str | None = None,
    seed: int = 0,
) -> DatasetDict:
    """The source in the dataset format, with any simulated sets."""
    check_simulation(simulation, seed=seed, imbalance=imbalance, noise=noise)
    if simulation is not None and options.ways_to_sets:
        raise InputError(f"--simulate and {options.ways_to_sets[0]} each give the candidate sets. Choose one.")
    splits = load_splits(source, options, with_sets=simulation is None, with_embeddings=with_embeddings)
    data = DatasetDict(note_preset(splits, find_preset(preset)) if preset else splits)
    if simulation is None and imbalance is None and not noise:
        return data
    return simulate(data, simulation, seed=seed, imbalance=imbalance, noise=noise, group_column=group_column)


def check_output(
    source: str,
    source_config: str | None,
    out: Path,
    config: str,
    repo_id: str | None,
    *,
    lossy: list[str],
    new_features: list[str],
) -> None:
    """Refuse now what would otherwise fail, or lose data, after the slow work. Only the first process writes.

    `lossy` names the settings with which the result lacks something of the source, and `new_features` those that
    replace its embeddings.
    """
    if team().rank:
        return
    check_dataset_folder(out, config)
    path = Path(source).expanduser()
    if path.is_dir() and (ours := find_our_config(path, source_config)):
        folder, manifest = ours
        in_place = folder.resolve() == (out / config).resolve()
        # Embeddings that came with the data cannot be made again.
        is_made_by_us = {"encoder", "standardised"} & set(manifest["provenance"].get("embedding", ()))
        lossy = lossy + (new_features if manifest["embedding_size"] and not is_made_by_us else [])
    else:
        is_same_repo = source.removeprefix(HUB_PREFIX).lower() == (repo_id or "").lower()
        in_place = is_same_repo and not path.exists() and config == (source_config or DEFAULT_CONFIG)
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
