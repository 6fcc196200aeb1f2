"""Train a model on a dataset, measure it and save it."""

# ruff: noqa: E402
from hf_clsp.runtime.apart import require_room_for_torch

require_room_for_torch()

import json
import math
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from accelerate import PartialState
from accelerate.utils import broadcast_object_list
from datasets import Dataset, DatasetDict
from torch import nn
from transformers import PrinterCallback

from hf_clsp._version import __version__
from hf_clsp.core.columns import EMBEDDING, RESOLVED_COLUMNS, TEST_SPLITS, TRAIN, UNKNOWN_LABEL
from hf_clsp.core.digests import digest
from hf_clsp.core.errors import InputError
from hf_clsp.core.manifest import CARD_NAME
from hf_clsp.core.methods import AUTO
from hf_clsp.dataset.label_tables import current_votes, is_resolved
from hf_clsp.dataset.tables import Splits, arrow_column, has_given_labels, read_labels, without_columns
from hf_clsp.embedding.embed import embed
from hf_clsp.hub.cards import Card
from hf_clsp.hub.loading import without_transformers_bars
from hf_clsp.hub.model_folder import check_model_folder, write_model_folder
from hf_clsp.resolving.resolve import search_for_resolving
from hf_clsp.resolving.settings import ResolvingSettings
from hf_clsp.runtime.messages import logger
from hf_clsp.runtime.progress import progress
from hf_clsp.runtime.staging import disk_errors, write_file
from hf_clsp.sources.load import read_any
from hf_clsp.sources.splits import require_candidates
from hf_clsp.training.callbacks import KeepLastCheckpoints, ShowProgress
from hf_clsp.training.card import write_model_card
from hf_clsp.training.checkpoints import check_state, checkpoints_root, discard, last_checkpoint
from hf_clsp.training.fitting import find_input_column
from hf_clsp.training.plan import Method, Plan, plan_training
from hf_clsp.training.record import Fingerprint, model_name
from hf_clsp.training.trainer import PartialLabelTrainer

_CHECKPOINTS_PER_RUN = 20


def train(
    data: Any,
    folder: str | Path,
    *,
    method: Method | None = None,
    model: str | Path | nn.Module | None = None,
    epochs: int | None = None,
    seed: int = 0,
    candidates_column: str | None = None,
    recipe: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Train on the `train` split, and save the model with its card. For more control, use `hf_clsp.training`.

    A run that was stopped continues from its last checkpoint when it is asked for again.

    Args:
        data: A `Dataset`, a `DatasetDict`, or any other source that `hf_clsp.load` takes. If the model
            reads embeddings and there are none, they come from `embed`. A `checked_label` decides its row.
        folder: Where the model goes: a new or empty folder, or one that this function wrote.
        method: A name such as `"cc"` or `"pico"`, or your own subclass of `PartialLabelTrainer`. The default is
            `"proden"`. On resolved data it is `"resolved"`, which learns from the resolved beliefs.
        model: Any model that `PartialLabelTrainer` takes. The default is `"linear"`, and on resolved data `"auto"`.
            An `nn.Module` is copied, not changed: its trained weights are in the folder's model.safetensors.
        epochs: By default as many as suit the model and the data. A recipe's ramps are scaled to it.
        seed: Seeds the first weights, the order of rows and the views.
        candidates_column: The sets to train on, such as `"original_candidates"`. Resolved labels are then not used.
        recipe: A YAML file with a `method`, a `model` and settings, which the other arguments override.
        settings: Fields of the method's config, such as `{"learning_rate": 0.01, "choose_by": "covering_rate"}`, and
            `batch_size`, which is that of all processes together.

    Returns:
        `test_accuracy` on the `test_split` (the first of `test`, `valid`, `val` and `validation` with true labels)
        and `transductive_accuracy`, each None without true labels; the same `by_epoch`; the `chosen_epoch`, if one
        was chosen; the column that the model `learned_from`; the number of `checked_rows`; the trials of `"auto"` in
        `model_choice`; `world_size`; and the run's `settings`.
    """
    plan = plan_training(method=method, model=model, epochs=epochs, seed=seed, recipe=recipe, settings=settings)
    check_training_folder(path := Path(folder).expanduser())
    require_candidates(splits := read_any(data, any_labels=True, candidates_column=candidates_column))
    return train_by_plan(splits, path, plan, on_named_sets=candidates_column is not None)


def is_main_process() -> bool:
    return bool(PartialState().is_main_process)


def check_training_folder(folder: Path) -> None:
    check_model_folder(folder, "model")
    # A card that cannot be read is better found before the slow work than after it.
    Card.read(folder / CARD_NAME)


@without_transformers_bars()
def train_by_plan(
    splits: Splits, folder: Path, plan: Plan, *, on_named_sets: bool = False, must_resume: bool = False
) -> dict[str, Any]:
    """The splits are in the dataset format. `on_named_sets` says that the user chose their column of sets."""
    splits = splits_to_use(splits, plan)
    if plan.has_default_method and not on_named_sets:
        splits = _with_label_column_resolved(splits, plan)
    rows = splits.pop(TRAIN)
    if is_resolved(rows) and on_named_sets:
        logger.info("A column of sets was named, so the resolved labels are not used.")
        rows = without_columns(rows, *RESOLVED_COLUMNS)
    elif is_resolved(rows):
        plan = plan.with_resolved_method().with_resolved_model()
    trainer = make_trainer(plan, rows, splits, measure_epochs=True)
    fingerprint = trainer.fingerprint()
    # Each run has a folder of its own, so no command can continue or overwrite another's.
    run_folder = checkpoints_root(folder) / fingerprint.training[:16]
    if must_resume and not last_checkpoint(run_folder, trainer.args.world_size):
        _explain_no_checkpoint(fingerprint, run_folder.parent)
    results = _run(trainer, plan, run_folder)
    if trainer.args.should_save:
        _write_model(trainer, folder)
        discard(run_folder)
    trainer.accelerator.wait_for_everyone()
    return results


def _with_label_column_resolved(splits: Splits, plan: Plan) -> Splits:
    """A label column alone leaves a method for sets nothing to choose from, and its mistakes would be learnt."""
    train = splits[TRAIN]
    if is_resolved(train) or (votes := current_votes(train)) is None or (len(votes) and not has_given_labels(train)):
        return splits
    if EMBEDDING not in train.column_names:
        logger.warning("The labels are learnt as they are. To correct and complete them, run `hf-clsp resolve` first.")
        return splits
    logger.info("The labels are resolved first, as `hf-clsp resolve` does. To learn them as they are, give a method.")
    return splits | search_for_resolving({TRAIN: train}, ResolvingSettings(seed=plan.settings["seed"]))().splits


@without_transformers_bars()
def measure_run(splits: Splits, plan: Plan, kept: Path, defaults: dict[str, Any]) -> dict[str, Any]:
    """The results of a run whose model is not wanted. They stay in `kept`, under a digest of all that decides them."""
    evaluated = {split: rows for split, rows in splits.items() if split != TRAIN}
    plan = replace(plan, settings=defaults | plan.settings | {"measure_epochs": True})
    # The choice of a model is slow, and follows from what the stand-in's digests cover.
    is_auto = plan.model == AUTO
    trainer = make_trainer(replace(plan, model="linear") if is_auto else plan, splits[TRAIN], evaluated)
    fingerprint, asked = trainer.fingerprint(), sorted(plan.settings) if is_auto else None
    name = digest(__version__, plan.method, asked, fingerprint.training, fingerprint.measuring)
    if plan.has_users_code and trainer.args.should_save:
        discard(kept / name)
    if stored := read_kept(kept / f"{name}.json", plan):
        logger.info("This run was finished before, so its results are reused.")
        return stored
    trainer = make_trainer(plan, splits[TRAIN], evaluated) if is_auto else trainer
    results = _run(trainer, plan, kept / name)
    if trainer.args.should_save:
        write_file(kept / f"{name}.json", json.dumps(results).encode())
        discard(kept / name)
    return results


def read_kept(file: Path, plan: Plan) -> dict[str, Any] | None:
    """What an earlier command stored, if it can be used again. Every process must call it."""
    stored = None
    # The user's code may have changed since, which no digest shows.
    if not plan.has_users_code:
        with suppress(OSError, ValueError):
            stored = json.loads(file.read_bytes())
    # The first process wrote it, and the others may not see its disk.
    return broadcast_object_list([stored])[0]


def _run(trainer: PartialLabelTrainer, plan: Plan, run_folder: Path) -> dict[str, Any]:
    _keep_checkpoints(trainer, plan, run_folder)
    try:
        with disk_errors(run_folder.parent):
            _train_with_progress(trainer, last_checkpoint(run_folder, trainer.args.world_size))
    except InputError:
        # The same run would only fail again. Another process could take the folder while the first still writes.
        if trainer.args.should_save:
            discard(run_folder)
        raise
    return trainer.results()


def fit(dataset: Dataset, plan: Plan) -> PartialLabelTrainer:
    """A finished run that leaves no files."""
    trainer = make_trainer(plan, dataset, {}, save_strategy="no")
    _train_with_progress(trainer, None)
    return trainer


def splits_to_use(splits: Splits, plan: Plan) -> Splits:
    """`train`, and the split for the test accuracy if there is one, with what the model reads."""
    test = next((s for s in TEST_SPLITS if s in splits and (read_labels(splits[s]) != UNKNOWN_LABEL).any()), None)
    splits = {split: splits[split] for split in (TRAIN, test) if split}
    splits = dict(embed(DatasetDict(splits))) if plan.kind == "embeddings" else splits
    column = input_column(splits[TRAIN], plan)
    if test and (
        column not in splits[test].column_names or arrow_column(splits[test], column).null_count == len(splits[test])
    ):
        logger.warning(f"Split {test!r} has no {plan.kind}, so there is no test accuracy.")
        del splits[test]
    return splits


def input_column(rows: Dataset, plan: Plan) -> str:
    return find_input_column(rows, plan.kind, plan.settings.get("input_column"), repr(model_name(plan.model)))


def make_trainer(plan: Plan, rows: Dataset, evaluated: Splits, **defaults: Any) -> PartialLabelTrainer:
    # Trainer makes its output folder at once, and ours must appear only when it is whole.
    with tempfile.TemporaryDirectory() as scratch:
        args = plan.config(output_dir=scratch, **defaults)
        trainer = plan.trainer_class(plan.fresh_model(), args, rows, evaluated or None)
    trainer.remove_callback(PrinterCallback)
    return trainer


def _keep_checkpoints(trainer: PartialLabelTrainer, plan: Plan, run_folder: Path) -> None:
    trainer.args.output_dir = str(run_folder)
    trainer.add_callback(KeepLastCheckpoints())
    if "save_steps" not in plan.settings:
        size = trainer.run_size
        trainer.args.save_steps = math.ceil(size.epochs / _CHECKPOINTS_PER_RUN) * size.steps_per_epoch


def _explain_no_checkpoint(fingerprint: Fingerprint, root: Path) -> None:
    others = [found for run in sorted(root.glob("*")) if (found := last_checkpoint(run, 1))]
    if not others:
        raise InputError(f"There is no stopped run in {root} to resume. Leave out --resume to start one.")
    check_state(others[0], fingerprint.method, fingerprint.targets)
    raise InputError(
        f"{others[0]} was trained with other settings, inputs or processes; its training.json has them. "
        "Give exactly the same command again, or leave out --resume to start a new run."
    )


def _train_with_progress(trainer: PartialLabelTrainer, checkpoint: Path | None) -> None:
    if checkpoint:
        logger.info(f"Continuing the stopped run from {checkpoint}.")
    with progress("Training", 1, unit="steps", delay=0.2) as bar:
        trainer.add_callback(ShowProgress(bar))
        trainer.train(str(checkpoint) if checkpoint else None)


def _write_model(trainer: PartialLabelTrainer, folder: Path) -> None:
    record = trainer.record()

    def save(staging: Path) -> None:
        for part in filter(lambda part: part is not None, (trainer.model, trainer.processing_class)):
            part.save_pretrained(staging)
        write_model_card(staging / CARD_NAME, folder, record)

    write_model_folder(save, record, folder, "model")
