"""Build every config of one of the paper's benchmarks."""

from pathlib import Path
from typing import Any

from datasets import DatasetDict

from hf_clsp.api.prune import prune
from hf_clsp.api.simulate import simulate
from hf_clsp.api.stages import note_preset, preset_encoder
from hf_clsp.core.columns import TRAIN
from hf_clsp.core.errors import InputError, listing, require_seed
from hf_clsp.core.presets import BENCHMARKS, PRESETS, Preset, source_of
from hf_clsp.embedding.embed import embed
from hf_clsp.embedding.encoder import Encode
from hf_clsp.publishing.folder import check_dataset_folder
from hf_clsp.publishing.save import save
from hf_clsp.runtime.messages import logger
from hf_clsp.sources.load import load_splits
from hf_clsp.sources.options import SourceOptions


def build_benchmark(
    name: str,
    folder: str | Path,
    *,
    source: str | Path | None = None,
    encoder: str | Path | Encode | None = None,
    image_size: int | None = None,
    limit: int | None = None,
    seed: int = 0,
) -> dict[str, dict[str, Any]]:
    """Embed a benchmark once, and write each of the paper's settings twice: `NAME`, pruned, and `NAME-original`.

    Args:
        name: `"cifar10"`, `"cifar100"`, `"tiny-imagenet"` or `"voc"`.
        folder: The dataset folder to write. Its default config is the first pruned one.
        source: A copy of the data, in place of the Hub's. VOC always needs one.
        encoder: Another encoder than BLIP-2, as for `embed`.
        image_size: As for `embed`.
        limit: Take only this many rows from the start of each split. If that is too few for a preset's k, k shrinks.
        seed: Seeds the simulated sets.

    Returns:
        The `settings` and `metrics` of each pruned config, by name.
    """
    if name not in BENCHMARKS:
        raise InputError(f"Unknown benchmark {name!r}. Choose from {listing(BENCHMARKS)}.")
    presets = [preset for preset in PRESETS.values() if preset.benchmark == name]
    return build_presets(
        presets,
        Path(folder).expanduser(),
        source=source,
        encoder=encoder,
        image_size=image_size,
        limit=limit,
        seed=seed,
    )


def build_presets(
    presets: list[Preset],
    folder: Path,
    *,
    source: str | Path | None,
    encoder: str | Path | Encode | None,
    image_size: int | None,
    limit: int | None,
    seed: int = 0,
) -> dict[str, dict[str, Any]]:
    """As `build_benchmark`, for some settings of one benchmark."""
    name = presets[0].benchmark
    require_seed(seed)
    for preset in presets:
        for config_name in (preset.config, f"{preset.config}-original"):
            check_dataset_folder(folder, config_name)

    options = SourceOptions.of(limit=limit, min_classes=BENCHMARKS[name].min_classes)
    splits = load_splits(source or source_of(name), options, with_sets=presets[0].simulation is None)
    data = embed(DatasetDict(splits), encoder or preset_encoder(splits), image_size=image_size)
    results = {}
    for preset in presets:
        logger.info(f"Config {preset.config}")
        sets = DatasetDict(note_preset(data, preset))
        if preset.simulation:
            sets = simulate(sets, preset.simulation, seed=seed, imbalance=preset.imbalance)
        if (k := max(min(preset.k, len(sets[TRAIN]) - 1), 1)) < preset.k:
            logger.warning(f"There are only {len(sets[TRAIN])} rows, so k is {k} and not the paper's {preset.k}.")
        result = prune(sets, method="clsp", k=k, tau=preset.tau)
        result.save(folder, preset.config)
        save(sets, folder, f"{preset.config}-original")
        results[preset.config] = {"settings": result.settings, "metrics": result.metrics}
    return results
