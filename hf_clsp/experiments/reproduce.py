"""Measure one table of the CLSP paper, from its sources, presets and recipes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hf_clsp.api.prune import prune
from hf_clsp.core.columns import TRAIN
from hf_clsp.core.digests import digest
from hf_clsp.core.errors import InputError, listing, require_whole_number
from hf_clsp.core.manifest import Manifest, read_manifests
from hf_clsp.core.methods import TRAINING_METHODS
from hf_clsp.core.presets import BENCHMARKS, Preset
from hf_clsp.embedding.embed import embed
from hf_clsp.experiments.benchmark import build_presets
from hf_clsp.experiments.paper_tables import ENCODER_TABLE, PRUNING_TABLE, TABLES, papers_figure, recipe_name
from hf_clsp.runtime.messages import logger
from hf_clsp.sources.load import load

_PRUNING_MEASURES = ("mean_candidates_before", "mean_candidates_after", "alpha", "beta")


@dataclass(frozen=True)
class Request:
    """Which part of which table to measure, and what to use in place of the paper's choices."""

    table: int
    folder: Path
    sources: dict[str, Path]
    only: Sequence[str] = ()
    methods: Sequence[str] | None = None
    encoders: Sequence[str] | None = None
    seeds: int = 1
    encoder: str | None = None
    image_size: int | None = None
    limit: int | None = None
    model: str | None = None
    epochs: int | None = None


@dataclass(frozen=True)
class Figure:
    """One measure of ours, in the paper's unit, beside the paper's own as that prints it."""

    setting: str
    # The training method or the encoder.
    column: str
    measure: str
    ours: float | None
    paper: str | None
    # How our data was made.
    rows: int
    encoder: str | None


def reproduce(request: Request) -> list[Figure]:
    """Data and finished runs stay in the request's folder, so the same request goes on where it stopped."""
    presets, columns = _chosen_presets(request), _chosen_columns(request)
    if TABLES[request.table].accuracies:
        _check_training(request, presets, columns)
    measure_column = {PRUNING_TABLE: _pruning, ENCODER_TABLE: _with_encoder}.get(request.table, _training)
    manifests, figures = _built(request, presets), []
    for preset, manifest in zip(presets, manifests, strict=True):
        rows, encoder = manifest["metrics"]["rows"], manifest["provenance"].get("embedding", {}).get("encoder")
        for column in columns:
            for measure, ours in measure_column(request, preset, manifest, column):
                paper = papers_figure(request.table, preset, column, measure)
                used = column if request.table == ENCODER_TABLE else encoder
                figures.append(Figure(preset.name, column, measure, ours, paper, rows, used))
    return figures


def _chosen_presets(request: Request) -> list[Preset]:
    presets, only = TABLES[request.table].presets, {name.lower() for name in request.only}
    known = dict.fromkeys(name for each in presets for name in (each.benchmark, each.name))
    if unknown := only - set(known):
        raise InputError(
            f"Table {request.table} has no {min(unknown)!r}. Give --only some of {listing(known, most=len(known))}."
        )
    presets = [each for each in presets if not only or {each.name, each.benchmark} & only]
    for benchmark in dict.fromkeys(each.benchmark for each in presets):
        if (source := request.sources.get(benchmark)) and not source.exists():
            raise InputError(f"There is no file or folder {source}, which --source names for {benchmark}.")
        if source is None and BENCHMARKS[benchmark].hub_id is None:
            raise InputError(
                f"The {benchmark} data is not on the Hub. Give --source {benchmark}=PATH, or choose other settings "
                "with --only."
            )
    return presets


def _chosen_columns(request: Request) -> list[str]:
    table = TABLES[request.table]
    if request.methods and not table.accuracies:
        raise InputError(f"Table {request.table} trains no models. Leave out --methods.")
    if request.encoders and request.table != ENCODER_TABLE:
        raise InputError(f"--encoders is for Table {ENCODER_TABLE}. To prune with another encoder, give --encoder.")
    methods = [name.lower() for name in request.methods or ()]
    if unknown := [name for name in methods if name not in TRAINING_METHODS]:
        known = listing(TRAINING_METHODS, most=len(TRAINING_METHODS))
        raise InputError(f"Unknown method {unknown[0]!r}. Give --methods some of {known}.")
    return list(dict.fromkeys(methods or request.encoders or table.columns))


def _built(request: Request, presets: list[Preset]) -> list[Manifest]:
    """A setting is built only once, since a GPU would not give the very same sets again."""
    for benchmark in dict.fromkeys(each.benchmark for each in presets):
        folder = _data_folder(request, benchmark)
        present = read_manifests(folder)
        if missing := [each for each in presets if each.benchmark == benchmark and each.config not in present]:
            build_presets(missing, folder, **_data_choices(request, benchmark))
    return [read_manifests(_data_folder(request, each.benchmark))[each.config] for each in presets]


def _data_choices(request: Request, benchmark: str) -> dict[str, Any]:
    source = request.sources.get(benchmark)
    return {"encoder": request.encoder, "image_size": request.image_size, "limit": request.limit, "source": source}


def _data_folder(request: Request, benchmark: str) -> Path:
    return request.folder / "data" / f"{benchmark}-{digest(_data_choices(request, benchmark))[:8]}"


Measures = Iterator[tuple[str, float | None]]


def _pruning(request: Request, preset: Preset, manifest: Manifest, column: str) -> Measures:
    for name in _PRUNING_MEASURES:
        yield name, _percent(manifest["metrics"][name]) if name == "alpha" else manifest["metrics"][name]


def _with_encoder(request: Request, preset: Preset, manifest: Manifest, encoder: str) -> Measures:
    """Embeddings and trained encoders stay in the cache."""
    logger.info(f"{preset.name}, with the encoder {encoder}")
    train = load(_data_folder(request, preset.benchmark), preset.config)[TRAIN]
    rule = {name: manifest["settings"][name] for name in ("k", "tau")}
    yield "f_half", _percent(prune(embed(train, encoder, image_size=request.image_size), **rule).metrics["f_half"])


def _check_training(request: Request, presets: list[Preset], methods: list[str]) -> None:
    # Training brings torch with it, which Table 4 has no need of.
    from hf_clsp.training.plan import plan_training

    require_whole_number("The number of seeds", request.seeds, least=1)
    for method in methods:
        plan_training(method=method, **_training_choices(request, presets[0], method))


def _training_choices(request: Request, preset: Preset, method: str) -> dict[str, Any]:
    from hf_clsp.training.recipes import published_recipe

    return {"model": request.model, "epochs": request.epochs, "recipe": published_recipe(recipe_name(preset, method))}


def _training(request: Request, preset: Preset, manifest: Manifest, method: str) -> Measures:
    from hf_clsp.experiments.compare import compare
    from hf_clsp.experiments.label_kinds import ORIGINAL, PRUNED

    logger.info(f"{preset.name}, with the method {method}")
    comparison = compare(
        load(_data_folder(request, preset.benchmark), preset.config),
        request.folder / preset.name / method,
        methods=method,
        seeds=request.seeds,
        skip_true_labels=True,
        **_training_choices(request, preset, method),
    )
    results = {result["arm"]: result for result in comparison["results"]}
    for accuracy in TABLES[request.table].accuracies:
        for kind in (ORIGINAL, PRUNED):
            # A source without a test split has no test accuracy. Where nothing was pruned, the sets are the original.
            yield f"{accuracy}_{kind}", _percent(results.get(kind, results[ORIGINAL]).get(accuracy, {}).get("mean"))


def _percent(share: float | None) -> float | None:
    return None if share is None else 100 * share
