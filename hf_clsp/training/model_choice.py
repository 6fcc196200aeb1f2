"""The model `auto`: choose `linear` or `mlp` by short trial runs, and join a kernel to it if that helps.

No true label is read.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import torch
from accelerate.utils import broadcast_object_list
from datasets import Dataset
from torch import Tensor, nn

from hf_clsp.core.columns import EMBEDDING, TRAIN
from hf_clsp.core.seeds import random_stream
from hf_clsp.dataset.provenance import provenance_of
from hf_clsp.runtime.messages import logger
from hf_clsp.runtime.progress import progress
from hf_clsp.training.config import PartialLabelConfig
from hf_clsp.training.defaults import LINEAR, MLP, MOMENTUM, suited_decay
from hf_clsp.training.functional import cross_entropy, set_likelihood_loss
from hf_clsp.training.inputs.embeddings import EmbeddingReader, has_unit_length
from hf_clsp.training.kernel import KernelRidge
from hf_clsp.training.models.embedding import Kernel, new_embedding_classifier
from hf_clsp.training.targets import Targets

# Layer norm undoes most of what weight decay does to `mlp`, so that gets noise instead.
_DECAYS, _NOISES = (0.001, 0.01, 0.1), (0.0, 0.3, 0.6, 1.0)
# Each quarter of the rows is held out in turn, until enough rows have judged. A trial has a quarter of the steps.
_PARTS, _ENOUGH_HELD_OUT, _FEWEST_STEPS = 4, 500, 50
_FEWEST_ROWS, _MOST_ROWS = 8, 20_000
_PENALTIES = (0.5, 0.1, 0.02)
_FAMILIES = {"linear": LINEAR, "mlp": MLP}

# From some rows' logits, and their numbers, to the mean loss.
Loss = Callable[[Tensor, np.ndarray], Tensor]


@dataclass(frozen=True)
class Trial:
    model: str
    weight_decay: float
    feature_noise: float
    # The loss on the held-out rows, so less is better. None if the trial diverged.
    score: float | None = None


@dataclass(frozen=True)
class ModelChoice:
    held_out_rows: int
    measure: str
    trials: list[Trial]
    # A place in `trials`.
    chosen: int
    # If one was tried: its `penalty`, its `score` alone, its `joined_score`, and whether it `is_joined`.
    kernel: dict[str, Any] | None = None


def choose_model(
    rows: Dataset, targets: Targets, args: PartialLabelConfig
) -> tuple[str, Kernel | None, ModelChoice | None]:
    """The best model's name, and any kernel for it. Its regularisation goes into `args`, where that was left open."""
    if len(rows) < _FEWEST_ROWS:
        logger.warning(f"{len(rows)} rows are too few to choose a model on, so the model is linear.")
        return "linear", None, None
    vectors = EmbeddingReader().read(rows, TRAIN)
    with torch.random.fork_rng(devices=[]):
        found = _hold_trials(vectors, targets, args, with_kernel=_suits_a_kernel(rows, vectors))
    # Machines may round differently, and all must build the same model.
    choice, kernel = broadcast_object_list([found])[0]
    best = choice.trials[choice.chosen]
    args.feature_noise = best.feature_noise
    if args.is_open("weight_decay"):
        args.weight_decay = suited_decay(args, _FAMILIES[best.model], best.weight_decay)
    logger.info(
        f"Chose {best.model}, with weight decay {args.weight_decay:g} and feature noise {best.feature_noise:g}. It was "
        f"the best of {len(choice.trials)} settings in cross-validation, which reads no true label."
    )
    if kernel is not None:
        logger.info("Joined a kernel ridge regression to it, because the two together did better still.")
    return best.model, kernel, choice


def _suits_a_kernel(rows: Dataset, vectors: Tensor) -> bool:
    """It gains little on an encoder's embeddings, and sentence-transformers could not hold the joined model."""
    is_encoded = "encoder" in provenance_of({TRAIN: rows}).get("embedding", {}) or has_unit_length(vectors)
    return not is_encoded and len(rows) <= _MOST_ROWS


def _hold_trials(
    vectors: Tensor, targets: Targets, args: PartialLabelConfig, *, with_kernel: bool
) -> tuple[ModelChoice, Kernel | None]:
    sample = random_stream(args.seed, "model choice").permutation(len(vectors))[:_MOST_ROWS]
    vectors, targets = vectors[sample], targets.take(sample)
    parts = np.array_split(rows := np.arange(len(sample)), _PARTS)
    parts = parts[: math.ceil(_ENOUGH_HELD_OUT / len(parts[0]))]
    held, loss, planned = np.concatenate(parts), _loss_of(targets), _trials(args)

    per_epoch = math.ceil(len(rows) / MLP.batch_size)
    whole_run = (
        args.max_steps if args.max_steps > 0 else per_epoch * (args.num_train_epochs or MLP.epochs_for(per_epoch))
    )
    steps = math.ceil(max(whole_run / _PARTS, min(whole_run, _FEWEST_STEPS)))
    trials: list[Trial] = []
    held_logits: list[Tensor] = []
    with progress("Choosing a model", len(planned) + with_kernel, unit="trials") as bar:
        for trial in planned:
            so_far = [_rank(each) for each in trials if each.model == trial.model]
            # Once more regularisation has made a model worse, still more is not tried.
            if len(so_far) < 2 or so_far[-1] <= so_far[-2]:
                logits = []
                for part in parts:
                    torch.default_generator.manual_seed(args.seed)
                    model = _train(trial, vectors, np.setdiff1d(rows, part), targets.sets.num_classes, loss, steps)
                    logits.append(model(vectors[part]).logits.detach())
                held_logits.append(torch.cat(logits))
                trials.append(replace(trial, score=_score(held_logits[-1], held, loss)))
            bar.update()
        chosen, kernel, facts = trials.index(min(trials, key=_rank)), None, None
        if with_kernel:
            ridge = KernelRidge(vectors, torch.from_numpy(targets.weights()), parts, args.seed)
            kernel, facts = _try_kernel(ridge, held_logits[chosen], held, loss)
            bar.update()
    measure = "set_likelihood_loss" if targets.beliefs is None else "cross_entropy"
    return ModelChoice(len(held), measure, trials, chosen, facts), kernel


def _try_kernel(
    ridge: KernelRidge, networks: Tensor, held: np.ndarray, loss: Loss
) -> tuple[Kernel | None, dict[str, Any]]:
    """The two count equally. A few hundred rows cannot tell which is better, but their mean seldom loses to either."""
    score = partial(_score, rows=held, loss=loss)
    best, own, fit = None, networks, None
    for penalty in _PENALTIES:
        logits, tried = ridge.fit(penalty, lambda logits: loss(logits, held))
        found = score(logits)
        if fit is not None and _or_worst(found) >= _or_worst(best):
            break
        best, own, fit = found, logits, tried
    assert fit is not None
    joined = score((networks + own) / 2)
    is_joined = _or_worst(joined) < _or_worst(score(networks))
    facts = {"penalty": fit.penalty, "score": best, "joined_score": joined, "is_joined": is_joined}
    return ridge.on_all_rows(fit) if is_joined else None, facts


def _or_worst(score: float | None) -> float:
    return math.inf if score is None else score


def _rank(trial: Trial) -> float:
    return _or_worst(trial.score)


def _trials(args: PartialLabelConfig) -> list[Trial]:
    tried = [("linear", decay, 0.0) for decay in _DECAYS] + [("mlp", MLP.weight_decay, noise) for noise in _NOISES]
    trials = [Trial(*each) for each in tried]
    given = {name: getattr(args, name) for name in ("weight_decay", "feature_noise") if not args.is_open(name)}
    return list(dict.fromkeys(replace(trial, **given) for trial in trials))


def _loss_of(targets: Targets) -> Loss:
    if targets.beliefs is None:
        mask = torch.from_numpy(targets.sets.to_mask())
        return lambda logits, rows: set_likelihood_loss(logits, mask[rows]).mean()
    weights = torch.from_numpy(targets.weights())
    return lambda logits, rows: cross_entropy(weights[rows], logits).mean()


def _train(trial: Trial, vectors: Tensor, rows: np.ndarray, num_classes: int, loss: Loss, steps: int) -> nn.Module:
    """With the default settings, in a bare loop: on models this small, most of a Trainer's time is its own."""
    reader, family = EmbeddingReader(), _FAMILIES[trial.model]
    reader.fit(vectors[rows])
    model = new_embedding_classifier(
        trial.model, list(map(str, range(num_classes))), reader.mean, reader.spread
    ).train()
    groups: list[dict[str, Any]] = [
        {"params": [each for each in model.parameters() if each.ndim > 1], "weight_decay": trial.weight_decay},
        {"params": [each for each in model.parameters() if each.ndim == 1]},
    ]
    optimiser = torch.optim.SGD(groups, family.learning_rate, MOMENTUM, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for batch in islice(_batches(rows, family.batch_size), steps):
        inputs = reader.batch(vectors, batch)
        inputs = reader.with_noise(inputs, trial.feature_noise) if trial.feature_noise else inputs
        loss(model(inputs[EMBEDDING]).logits, batch).backward()
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
    return model.eval()


def _batches(rows: np.ndarray, size: int) -> Iterator[np.ndarray]:
    while True:
        yield from np.array_split(rows[torch.randperm(len(rows)).numpy()], math.ceil(len(rows) / size))


def _score(logits: Tensor, rows: np.ndarray, loss: Loss) -> float | None:
    """At the best temperature, so that a model is judged by what it knows and not by how sure it is."""
    best = min(loss(logits * scale, rows).item() for scale in np.geomspace(0.2, 5, 25).tolist())
    return round(best, 5) if math.isfinite(best) else None
