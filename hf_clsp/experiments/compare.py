"""Train alike on the original sets, the pruned ones, single labels and true labels, to see what each is worth."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from datasets import DatasetDict

from hf_clsp._version import __version__
from hf_clsp.core.columns import ORIGINAL_CANDIDATES, TRAIN, UNKNOWN_LABEL
from hf_clsp.core.errors import InputError, listing, option, require_seed, require_whole_number
from hf_clsp.core.methods import ACCURACIES, AUTO, DEFAULT_METHOD, HELD_OUT_MEASURES, RESOLVED
from hf_clsp.dataset.label_tables import is_resolved
from hf_clsp.dataset.tables import Splits, read_labels
from hf_clsp.experiments.folds import Folds
from hf_clsp.experiments.label_kinds import PRUNED, LabelKind, find_label_kinds
from hf_clsp.reporting.comparison import comparison_page, summarise
from hf_clsp.runtime.cache import cache_folder
from hf_clsp.runtime.messages import logger
from hf_clsp.runtime.staging import check_output_folder, write_file
from hf_clsp.sources.frames import is_split_mapping, is_table
from hf_clsp.sources.splits import splits_with_sets, with_original_candidates
from hf_clsp.training.methods import find_trainer
from hf_clsp.training.plan import Method, Plan, plan_training
from hf_clsp.training.record import method_name
from hf_clsp.training.train import is_main_process, measure_run, splits_to_use

if TYPE_CHECKING:
    from torch import nn

FILE_NAME, PAGE_NAME, _RUNS = "comparison.json", "comparison.html", ".runs"
_MOST_SEEDS, _MOST_FOLDS = 100, 100


def compare(
    data: Any,
    folder: str | Path | None = None,
    *,
    methods: Method | Sequence[Method] | None = None,
    model: "str | Path | nn.Module | None" = None,
    epochs: int | None = None,
    seeds: int | None = None,
    seed: int = 0,
    recipe: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    skip_true_labels: bool = False,
    folds: int | None = None,
) -> dict[str, Any]:
    """Train each method on each kind of label that the data has.

    The kinds are the original sets, the pruned sets, the majority of the votes, the resolved labels and, if every row
    has one, the true labels. All get the same seeds and settings. Finished runs are kept, so a stopped or widened
    comparison continues from them. Without true labels to test on, models are judged by held-out rows' original sets.

    Args:
        data: Pruned or resolved data, or a plain dict of several by name, to set side by side.
        folder: Where comparison.json, comparison.html and the runs go. Without it, the runs are kept in the cache.
        methods: Names of training methods, or subclasses of `PartialLabelTrainer`. By default the recipe's, or else
            `"cc"` and `"proden"`. On resolved data the default is `"default"`: what `train` does with no method.
        seeds: How many seeds, counted from `seed`: by default 3, and 1 with `folds`.
        settings: As in `train`. A key such as `"pico.temperature"` is for that method alone.
        skip_true_labels: Do not train on the true labels.
        folds: Test by cross-validation over `train`, in this many folds. Pruning and resolving are redone in each
            fold, without its held-out rows. The other arguments are those of `train`.

    Returns:
        `measures`, the names of what was measured; `"arms"`, the kinds of label, each with its `name` and
        `mean_candidates`; and `results`, with an entry for each method and kind, named by `"method"` and `"arm"`. That
        has the `mean`, `std` and `values` of each measure over the folds and seeds, their means `by_epoch`, each run's
        model in `models`, and the first run's `settings`.
    """
    comparison = Comparison(
        None if folder is None else Path(folder).expanduser(),
        methods.split(",") if isinstance(methods, str) else [methods] if isinstance(methods, type) else methods or (),
        seeds,
        seed,
        folds,
        skip_true_labels,
        {"model": model, "epochs": epochs, "recipe": recipe, "settings": settings},
    )
    return comparison.run(dict(data) if _holds_configs(data) else {PRUNED: data})


def _holds_configs(data: Any) -> bool:
    """A plain dict may also hold the splits, or the columns, of one dataset."""
    if not isinstance(data, Mapping) or isinstance(data, DatasetDict) or not all(map(is_table, data.values())):
        return False
    return TRAIN not in data or any(map(is_split_mapping, data.values()))


@dataclass(frozen=True)
class Comparison:
    """What was asked for. Making one does the checks that need no data."""

    folder: Path | None
    methods: Sequence[Method]
    seeds: int | None = None
    seed: int = 0
    folds: int | None = None
    skip_true_labels: bool = False
    # Further arguments of `plan_training`.
    chosen: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.folds is not None:
            require_whole_number("The number of folds", self.folds, least=2, most=_MOST_FOLDS)
        if self.folder is not None:
            check_output_folder(self.folder, is_ours=(self.folder / _RUNS).is_dir())
        self._plans(on_resolved_data=False)

    def run(self, configs: Mapping[str, Any]) -> dict[str, Any]:
        standard = {name: _standard(name, data) for name, data in configs.items()}
        plans = self._plans(on_resolved_data=any(is_resolved(splits[TRAIN]) for splits in standard.values()))
        first = next(iter(plans.values()))
        if self.folds and any(len(splits) > 1 for splits in standard.values()):
            logger.info("The folds are made from the split 'train'. The other splits are not used.")
        used = {name: {TRAIN: splits[TRAIN]} if self.folds else splits for name, splits in standard.items()}
        ready = {name: splits_to_use(splits, first[0]) for name, splits in used.items()}
        kinds = find_label_kinds(ready, first[0], skip_true_labels=self.skip_true_labels)
        folds = {name: Folds(splits[TRAIN], self.folds, self.seed) for name, splits in ready.items() if self.folds}
        has_test = all(folds[name].has_true_labels if folds else len(ready[name]) > 1 for name in ready)
        if not has_test:
            logger.warning(_why_no_test(ready, has_folds=bool(folds)))
        runs = self._train(
            self._rounds(ready, folds, has_test), plans, kinds, holds_out_a_tenth=not (has_test or folds)
        )

        last = [run["by_epoch"][-1] for each in runs.values() for run in each]
        wanted = ACCURACIES if has_test else (*HELD_OUT_MEASURES, ACCURACIES[1])
        measures = [name for name in wanted if all(epoch.get(name) is not None for epoch in last)]
        one = next(iter(runs.values()))[0]
        facts = {name: one[name] for name in ("model", "rows", "test_split", "world_size", "checked_rows")} | {
            **({"model": AUTO} if first[0].model == AUTO else {}),
            "hf_clsp_version": __version__,
            "seeds": [plan.settings["seed"] for plan in first],
            "folds": self.folds,
            "held_out": not has_test,
            "measures": measures,
            "arms": [
                {"name": kind.name, "mean_candidates": float(kind.sets(ready[kind.config][TRAIN]).sizes.mean())}
                for kind in kinds
            ],
            "results": [summarise(method, kind, each, measures) for (method, kind), each in runs.items()],
        }
        if self.folder is not None and is_main_process():
            write_file(self.folder / FILE_NAME, (json.dumps(facts, indent=2) + "\n").encode())
            write_file(self.folder / PAGE_NAME, comparison_page(facts).encode())
        return facts

    def _plans(self, *, on_resolved_data: bool) -> dict[str, list[Plan]]:
        """By each method's name, a plan for each seed."""
        count = (1 if self.folds else 3) if self.seeds is None else self.seeds
        count = require_whole_number("The number of seeds", count, least=1, most=_MOST_SEEDS)
        usual = [DEFAULT_METHOD] if on_resolved_data or self.chosen.get("recipe") else ["cc", "proden"]
        methods, plans = _by_name(self.methods or usual), {}
        for name, method in methods.items():
            seeded = [
                plan_training(method=method, seed=require_seed(self.seed) + offset, beside=methods, **self.chosen)
                for offset in range(count)
            ]
            title = name if on_resolved_data and seeded[0].has_default_method else seeded[0].method
            plans[title] = [plan.with_resolved_model() if on_resolved_data else plan for plan in seeded]
        return plans

    def _rounds(self, ready: dict[str, Splits], folds: dict[str, Folds], has_test: bool) -> Iterator[dict[str, Splits]]:
        """Each config's splits: once, or for each fold."""
        if not self.folds:
            yield ready
        for fold in range(self.folds or 0):
            logger.info(f"Fold {fold + 1} of {self.folds}: preparing the training rows without the held-out ones.")
            yield {name: each.splits(fold, with_true_labels=has_test) for name, each in folds.items()}

    def _train(
        self,
        rounds: Iterator[dict[str, Splits]],
        plans: dict[str, list[Plan]],
        kinds: list[LabelKind],
        holds_out_a_tenth: bool,
    ) -> dict[tuple[str, str], list[dict[str, Any]]]:
        """The runs' results, by method and kind of label."""
        kept = cache_folder("comparisons") if self.folder is None else self.folder / _RUNS
        defaults = {"choose_by": HELD_OUT_MEASURES[0]} if holds_out_a_tenth else {}
        runs, number, total = defaultdict(list), 0, (self.folds or 1) * len(kinds) * sum(map(len, plans.values()))
        for configs in rounds:
            for (method, seeded), kind in product(plans.items(), kinds):
                for plan in seeded:
                    number += 1
                    logger.info(f"Run {number} of {total}: {method} on {kind.name}, seed {plan.settings['seed']}")
                    train, suited = kind.run(configs[kind.config][TRAIN], plan)
                    splits = configs[kind.config] | {TRAIN: train}
                    runs[method, kind.name].append(measure_run(splits, suited, kept, defaults))
        return runs


def _by_name(methods: Sequence[Method]) -> dict[str, Method | None]:
    found: dict[str, Method | None] = {}
    for method in methods:
        trainer_class = None if str(method).strip().lower() == DEFAULT_METHOD else find_trainer(method)
        name = DEFAULT_METHOD if trainer_class is None else method_name(trainer_class)
        if name == RESOLVED:
            raise InputError(
                f"In a comparison {RESOLVED!r} is a kind of label, not a method. Give the method {DEFAULT_METHOD!r}."
            )
        if found.setdefault(name, trainer_class) is not trainer_class:
            raise InputError(f"Two of the methods are called {name!r}. Give your own trainer class another name.")
    return found


def _standard(name: str, data: Any) -> Splits:
    splits = splits_with_sets(data)
    if ORIGINAL_CANDIDATES not in splits[TRAIN].column_names and not is_resolved(splits[TRAIN]):
        raise InputError(
            f"{'The data' if name == PRUNED else repr(name)} is neither pruned nor resolved, so there is nothing to "
            f"compare. Its columns are {listing(splits[TRAIN].column_names)}. Prune it first, or resolve it."
        )
    return with_original_candidates(splits)


def _why_no_test(configs: dict[str, Splits], *, has_folds: bool) -> str:
    if has_folds:
        return "Too few rows have a true label to test on, so models are judged by the sets of the held-out rows."
    judged = "so models are judged by the sets of a held-out tenth of train"
    if all((read_labels(splits[TRAIN]) != UNKNOWN_LABEL).any() for splits in configs.values()):
        return (
            f"There is no test split with true labels, {judged}. To measure accuracy on the true labels of train, "
            f"give {option('folds')} a number such as 5."
        )
    return f"There are no true labels to test on, {judged}."
