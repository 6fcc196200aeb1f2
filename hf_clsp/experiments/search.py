"""Tune a method's settings on held-out training rows, with the same budget for every method."""

import json
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import optuna
from datasets import Dataset
from optuna.distributions import FloatDistribution
from scipy.stats import qmc

from hf_clsp._version import __version__
from hf_clsp.core.columns import LABEL
from hf_clsp.core.digests import digest
from hf_clsp.core.errors import InputError, option
from hf_clsp.core.seeds import random_stream
from hf_clsp.dataset.tables import without_columns
from hf_clsp.runtime.messages import logger
from hf_clsp.runtime.progress import progress
from hf_clsp.runtime.staging import write_file
from hf_clsp.training.loop import DivergedError
from hf_clsp.training.plan import Plan
from hf_clsp.training.train import make_trainer, read_kept
from hf_clsp.training.trainer import PartialLabelTrainer
from hf_clsp.training.trials import space_of

# The chosen settings are then trained on all rows, so a large share costs little and makes the choice surer.
_HELD_OUT_SHARE = 0.25
_STUDY = "search"
# Optuna would draw this many trials at random before it learns from them, and so few draws often fall close together.
_SPREAD_TRIALS = 8

# Its `settings`; its `score`, or None if it diverged; and the standard `error` of its gain over the first trial.
Trial = dict[str, Any]


def search(rows: Dataset, plan: Plan, count: int, criterion: str, kept: Path) -> dict[str, Any]:
    """The chosen `settings`, and the `trials`. The first trial has the defaults. Finished ones stay in `kept`."""
    own: dict[str, Any] = {"choose_by": criterion, "save_strategy": "no", "measure_epochs": False}
    # The last epoch counts, as it does in the comparison.
    own |= {"load_best_model_at_end": False, "metric_for_best_model": None}
    settings = {"held_out_share": _HELD_OUT_SHARE} | plan.settings | own
    trainer = make_trainer(replace(plan, settings=settings), without_columns(rows, LABEL), {})
    if not (ranges := trainer.search_ranges(fixed=plan.settings)):
        raise InputError(
            f"Every setting that {option('search')} would vary for {plan.method} is given, by a flag or by the recipe. "
            "Leave one of them out."
        )
    fingerprint = trainer.fingerprint()
    file = kept / f"search-{digest(__version__, plan.method, fingerprint.training, fingerprint.measuring, ranges)}.json"
    stored: dict[str, Any] = read_kept(file, plan) or {"trials": [], "first_scores": None}
    if stored["trials"]:
        logger.info(f"{min(len(stored['trials']), count)} of {count} trials were finished before, and are reused.")

    with progress("Searching", count - len(stored["trials"]), unit="trials") as bar:
        while len(stored["trials"]) < count:
            values, scores = _hold_trial(trainer, ranges, stored["trials"])
            if not stored["trials"]:
                stored["first_scores"] = None if scores is None else scores.tolist()
            stored["trials"].append(_judged(values, scores, stored["first_scores"]))
            if trainer.args.should_save:
                write_file(file, json.dumps(stored).encode())
            bar.update()
    trials = stored["trials"][:count]
    chosen = best_trial(trials)
    return {"settings": trials[chosen]["settings"], "criterion": criterion, "chosen": chosen, "trials": trials}


def best_trial(trials: list[Trial]) -> int:
    """A gain over the defaults counts only beyond its standard error, since the best of many is partly luck."""
    sure = [-np.inf if trial["score"] is None else trial["score"] - trial["error"] for trial in trials]
    return int(np.argmax(sure))


def _judged(values: dict[str, float], scores: np.ndarray | None, first_scores: list[float] | None) -> Trial:
    if scores is None:
        return {"settings": values, "score": None, "error": None}
    error = 0.0 if first_scores is None else float(np.std(scores - first_scores) / np.sqrt(len(scores)))
    return {"settings": values, "score": float(scores.mean()), "error": error}


def _hold_trial(
    trainer: PartialLabelTrainer, ranges: dict[str, tuple[float, float]], earlier: list[Trial]
) -> tuple[dict[str, float], np.ndarray | None]:
    """The next trial's settings, and each held-out row's score.

    The study is made anew from the earlier trials, so a search that was stopped goes on as an unbroken one would.
    """
    values: dict[str, float] = {}
    scores: list[np.ndarray] = []

    def space(trial: Any) -> dict[str, float]:
        values.update(space_of(ranges)(trial) if earlier else {})
        return values

    def objective(metrics: dict[str, float]) -> float:
        scores.append(trainer.held_out_scores()[trainer.args.choose_by].round(6))
        return metrics[f"eval_{trainer.args.choose_by}"]

    seed = int(random_stream(trainer.args.seed, f"trial {len(earlier)}").integers(2**32))
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with tempfile.TemporaryDirectory() as trainer.args.output_dir:
            trainer.hyperparameter_search(
                space,
                objective,
                n_trials=1,
                storage=_storage(ranges, earlier, trainer.args.seed),
                study_name=_STUDY,
                load_if_exists=True,
                sampler=optuna.samplers.TPESampler(seed=seed, n_startup_trials=_SPREAD_TRIALS),
                pruner=optuna.pruners.NopPruner(),
            )
    except DivergedError:
        return values, None
    finally:
        optuna.logging.set_verbosity(verbosity)
    return values, scores[-1]


def _storage(ranges: dict[str, tuple[float, float]], trials: list[Trial], seed: int) -> optuna.storages.BaseStorage:
    storage = optuna.storages.InMemoryStorage()
    study = optuna.create_study(storage=storage, study_name=_STUDY, direction="maximize")
    spans = {name: FloatDistribution(least, most, log=least > 0) for name, (least, most) in ranges.items()}
    for trial in trials[1:]:
        # Rounding may have moved a value just outside its range.
        params = {name: float(np.clip(value, *ranges[name])) for name, value in trial["settings"].items()}
        study.add_trial(optuna.trial.create_trial(params=params, distributions=dict(spans), value=trial["score"] or 0))
    if 0 < len(trials) <= _SPREAD_TRIALS:
        shares = qmc.Sobol(len(spans), rng=random_stream(seed, "spread trials")).random(_SPREAD_TRIALS)[len(trials) - 1]
        study.enqueue_trial({name: _along(spans[name], share) for name, share in zip(spans, shares, strict=True)})
    return storage


def _along(span: FloatDistribution, share: float) -> float:
    return float(span.low * (span.high / span.low) ** share if span.log else span.low + (span.high - span.low) * share)
