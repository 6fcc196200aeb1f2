"""Train alike on the original sets, the pruned ones, single labels and true labels, to see what each is worth."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import chain, count, product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from datasets import Dataset, DatasetDict

from hf_clsp._version import __version__
from hf_clsp.core.columns import TRAIN, UNKNOWN_LABEL
from hf_clsp.core.errors import InputError, listing, option, require_seed, require_whole_number
from hf_clsp.core.methods import ACCURACIES, AUTO, DEFAULT_METHOD, HELD_OUT_MEASURES, RESOLVED, TRAINING_METHODS
from hf_clsp.dataset.label_tables import is_resolved
from hf_clsp.dataset.tables import Splits, read_labels
from hf_clsp.experiments.folds import Folds
from hf_clsp.experiments.label_kinds import PRUNED, LabelKind, find_label_kinds
from hf_clsp.experiments.search import search
from hf_clsp.reporting.comparison import Datasets, comparison_latex, comparison_page, summarise
from hf_clsp.reporting.comparison_tables import tidy_rows
from hf_clsp.runtime.cache import cache_folder
from hf_clsp.runtime.messages import logger
from hf_clsp.runtime.staging import check_output_folder, staging_files
from hf_clsp.sources.frames import is_split_mapping, is_table
from hf_clsp.sources.load import load
from hf_clsp.sources.splits import splits_with_sets, with_original_candidates
from hf_clsp.sources.spreadsheets import write_delimited
from hf_clsp.training.methods import find_trainer
from hf_clsp.training.plan import Method, Plan, plan_training
from hf_clsp.training.record import method_name
from hf_clsp.training.scoring import hold_out
from hf_clsp.training.train import is_main_process, measure_run, splits_to_use

if TYPE_CHECKING:
    from torch import nn

FILE_NAMES = ("comparison.html", "comparison.tex", "comparison.csv", "comparison.json")
_RUNS, _ALL_METHODS = ".runs", "all"
_MOST_SEEDS, _MOST_FOLDS, _MOST_TRIALS = 100, 100, 1000


def compare(
    data: Any = None,
    folder: str | Path | None = None,
    *,
    datasets: Mapping[str, Any] | None = None,
    methods: Method | Sequence[Method] | None = None,
    model: "str | Path | nn.Module | None" = None,
    epochs: int | None = None,
    seeds: int | None = None,
    seed: int = 0,
    recipe: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    skip_true_labels: bool = False,
    folds: int | None = None,
    search: int | None = None,
    choose_by: str | None = None,
) -> dict[str, Any]:
    """Train each method on each kind of label that the data has.

    The kinds are the original sets, the pruned sets, the majority of the votes, the resolved labels and, if every row
    has one, the true labels. All get the same seeds and settings. Finished runs are kept, so a stopped or widened
    comparison continues from them. Without true labels to test on, models are judged by held-out rows' original sets.

    Args:
        data: Data with sets or votes, pruned, resolved or neither, or its path. Or a plain dict of several configs of
            the same data by name, to set side by side.
        folder: Where comparison.html, .tex, .csv, .json and the runs go. Without it, the runs are kept in the cache.
        datasets: In place of `data`, several such by name, for one table. Each is compared as it would be alone.
        methods: Names of training methods, `"all"`, or subclasses of `PartialLabelTrainer`. By default the recipe's, or
            else `"cc"` and `"proden"`. On resolved data the default is `"default"`: what `train` does with no method.
        seeds: How many seeds, counted from `seed`: by default 3, and 1 with `folds`.
        settings: As in `train`. A key such as `"pico.temperature"` is for that method alone.
        skip_true_labels: Do not train on the true labels.
        folds: Test by cross-validation over `train`, in this many folds. Pruning and resolving are redone in each
            fold, without its held-out rows.
        search: Tune each method in this many trials, for each kind of label and fold. No true label is read.
        choose_by: What judges the trials: `"covering_rate"`, the default, or `"approximated_accuracy"`. The other
            arguments are those of `train`.

    Returns:
        `measures`, the names of what was measured; `"arms"`, the kinds of label, each with its `name` and
        `mean_candidates`; and `results`, with an entry for each method and kind, named by `"method"` and `"arm"`. That
        has the `mean`, `std` and `values` of each measure over the folds and seeds, their means `by_epoch`, each run's
        model in `models`, and the first run's `settings`. With `datasets`, `"datasets"` has all this for each name.
    """
    if (data is None) == (datasets is None) or not (datasets is None or (isinstance(datasets, Mapping) and datasets)):
        raise InputError('Give either data, or several by name, as in datasets={"Lost": lost, "MSRCv2": msrc}.')
    comparison = Comparison(
        None if folder is None else Path(folder).expanduser(),
        methods.split(",") if isinstance(methods, str) else [methods] if isinstance(methods, type) else methods or (),
        seeds,
        seed,
        folds,
        skip_true_labels,
        {"model": model, "epochs": epochs, "recipe": recipe, "settings": settings},
        search,
        choose_by,
    )
    given = datasets or {names_of([data])[0] if isinstance(data, str | Path) else "data": data}
    configs = {str(name): dict(each) if _holds_configs(each) else {PRUNED: each} for name, each in given.items()}
    return comparison.run(configs, by_name=datasets is not None)


def names_of(sources: Sequence[str | Path]) -> list[str]:
    """Short and distinct. The folders above a source may be private, so equal names are numbered."""
    names: list[str] = []
    for path in (Path(source).expanduser() for source in sources):
        # `..` and `.` say nothing, and what they stand for may be a user's home.
        short = "data" if path.name in ("", "..") else path.stem if path.is_file() else path.name
        numbered = (f"{short} ({number})" for number in count(2))
        names.append(next(name for name in chain([short], numbered) if name not in names))
    return names


@contextmanager
def naming(dataset: str, *, among: int) -> Iterator[None]:
    """Where there are several datasets, an error says which it is about."""
    try:
        yield
    except InputError as error:
        if among == 1:
            raise
        raise InputError(f"Dataset {dataset!r}: {error}") from error


def _holds_configs(data: Any) -> bool:
    """A plain dict may also hold the splits, or the columns, of one dataset."""
    if not isinstance(data, Mapping) or isinstance(data, DatasetDict) or not all(map(is_table, data.values())):
        return False
    return TRAIN not in data or any(map(is_split_mapping, data.values()))


@dataclass(frozen=True)
class _Checked:
    """One dataset, ready to train on."""

    configs: dict[str, Splits]
    plans: dict[str, list[Plan]]
    kinds: list[LabelKind]
    folds: dict[str, Folds]
    has_test: bool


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
    search: int | None = None
    choose_by: str | None = None

    def __post_init__(self) -> None:
        if self.search is not None:
            require_whole_number("The number of trials", self.search, least=2, most=_MOST_TRIALS)
        if self.choose_by not in (None, *HELD_OUT_MEASURES):
            raise InputError(f"Unknown criterion {self.choose_by!r}. Choose from {listing(HELD_OUT_MEASURES)}.")
        if self.choose_by and not self.search:
            raise InputError(f"{option('choose_by')} judges the trials of {option('search')}. Give both, or neither.")
        if self.folds is not None:
            require_whole_number("The number of folds", self.folds, least=2, most=_MOST_FOLDS)
        if self.folder is not None:
            check_output_folder(self.folder, is_ours=(self.folder / _RUNS).is_dir())
        self._plans(on_resolved_data=False)

    def run(self, datasets: Mapping[str, Mapping[str, Any]], *, by_name: bool) -> dict[str, Any]:
        """Each dataset is its configs by name. Without `by_name` there is one, and the result is its facts."""

        def each(step: Callable[[Any], Any], inputs: Mapping[str, Any], doing: str = "") -> dict[str, Any]:
            done = {}
            for name, value in inputs.items():
                if doing and len(inputs) > 1:
                    logger.info(f"{doing} dataset {name!r}.")
                with naming(name, among=len(inputs)):
                    done[name] = step(value)
            return done

        # The quick checks of all come before any is embedded, and the rest before any is trained on.
        checked = each(self._check, each(_standard, datasets), "Checking")
        results = each(self._measure, checked, "Training on")
        facts = {"datasets": results} if by_name else next(iter(results.values()))
        if self.folder is not None and is_main_process():
            _write_files(self.folder, results, facts)
        return facts

    def _check(self, standard: dict[str, Splits]) -> _Checked:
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
        return _Checked(ready, plans, kinds, folds, has_test)

    def _measure(self, data: _Checked) -> dict[str, Any]:
        first, runs = next(iter(data.plans.values())), self._train(data)
        last = [run["by_epoch"][-1] for each in runs.values() for run in each]
        wanted = ACCURACIES if data.has_test else (*HELD_OUT_MEASURES, ACCURACIES[1])
        measures = [name for name in wanted if all(epoch.get(name) is not None for epoch in last)]
        one = next(iter(runs.values()))[0]
        return {name: one[name] for name in ("model", "rows", "test_split", "world_size", "checked_rows")} | {
            **({"model": AUTO} if first[0].model == AUTO else {}),
            "hf_clsp_version": __version__,
            "seeds": [plan.settings["seed"] for plan in first],
            "folds": self.folds,
            "search": self.search,
            "choose_by": self._criterion if self.search else None,
            "held_out": not data.has_test,
            "has_given_settings": any(self.chosen.get(name) for name in ("epochs", "recipe", "settings")),
            "measures": measures,
            "arms": [
                {
                    "name": kind.name,
                    "mean_candidates": float(kind.sets(data.configs[kind.config][TRAIN]).sizes.mean()),
                    "baseline": kind.baseline,
                }
                for kind in data.kinds
            ],
            "results": [summarise(method, kind, each, measures) for (method, kind), each in runs.items()],
        }

    @property
    def _criterion(self) -> str:
        return self.choose_by or HELD_OUT_MEASURES[0]

    def _plans(self, *, on_resolved_data: bool) -> dict[str, list[Plan]]:
        """By each method's name, a plan for each seed."""
        seeds = (1 if self.folds else 3) if self.seeds is None else self.seeds
        seeds = require_whole_number("The number of seeds", seeds, least=1, most=_MOST_SEEDS)
        usual = [DEFAULT_METHOD] if on_resolved_data or self.chosen.get("recipe") else ["cc", "proden"]
        methods, plans = _by_name(self.methods or usual), {}
        for name, method in methods.items():
            seeded = [
                plan_training(method=method, seed=require_seed(self.seed) + offset, beside=methods, **self.chosen)
                for offset in range(seeds)
            ]
            title = name if on_resolved_data and seeded[0].has_default_method else seeded[0].method
            if self.search and seeded[0].model == AUTO:
                raise InputError(
                    f"The model {AUTO!r} tunes itself. With {option('search')}, name another, such as mlp."
                )
            is_auto = on_resolved_data and not self.search
            plans[title] = [plan.with_resolved_model() if is_auto else plan for plan in seeded]
        return plans

    def _rounds(self, data: _Checked) -> Iterator[dict[str, Splits]]:
        """Each config's splits: once, or for each fold."""
        if not self.folds:
            yield data.configs
        for fold in range(self.folds or 0):
            logger.info(f"Fold {fold + 1} of {self.folds}: preparing the training rows without the held-out ones.")
            yield {name: each.splits(fold, with_true_labels=data.has_test) for name, each in data.folds.items()}

    def _train(self, data: _Checked) -> dict[tuple[str, str], list[dict[str, Any]]]:
        """The runs' results, by method and kind of label."""
        plans, kinds, holds_out_a_tenth = data.plans, data.kinds, not (data.has_test or data.folds)
        kept = cache_folder("comparisons") if self.folder is None else self.folder / _RUNS
        defaults = {"choose_by": HELD_OUT_MEASURES[0]} if holds_out_a_tenth else {}
        runs, number, total = defaultdict(list), 0, (self.folds or 1) * len(kinds) * sum(map(len, plans.values()))
        for configs in self._rounds(data):
            for (method, seeded), kind in product(plans.items(), kinds):
                found: dict[str, Any] = {}
                for plan in seeded:
                    number += 1
                    logger.info(f"Run {number} of {total}: {method} on {kind.name}, seed {plan.settings['seed']}")
                    train, suited = kind.run(configs[kind.config][TRAIN], plan)
                    splits = configs[kind.config] | {TRAIN: train}
                    # One search serves all seeds, unless each holds out other rows.
                    searched = {}
                    if self.search and (holds_out_a_tenth or not found):
                        # The tenth that tests a run must not have chosen its settings.
                        rows = _without_the_tenth(train, plan) if holds_out_a_tenth else train
                        found = searched["search"] = search(rows, suited, self.search, self._criterion, kept)
                    suited = replace(suited, settings=suited.settings | found.get("settings", {}))
                    runs[method, kind.name].append(measure_run(splits, suited, kept, defaults) | searched)
        return runs


def _without_the_tenth(train: Dataset, plan: Plan) -> Dataset:
    kept, _ = hold_out(len(train), plan.settings.get("held_out_share"), plan.settings["seed"])
    return train.select(kept, keep_in_memory=True)


def _by_name(methods: Sequence[Method]) -> dict[str, Method | None]:
    found: dict[str, Method | None] = {}
    for method in chain(*(TRAINING_METHODS if _word(each) == _ALL_METHODS else [each] for each in methods)):
        trainer_class = None if _word(method) == DEFAULT_METHOD else find_trainer(method)
        name = DEFAULT_METHOD if trainer_class is None else method_name(trainer_class)
        if name == RESOLVED:
            raise InputError(
                f"In a comparison {RESOLVED!r} is a kind of label, not a method. Give the method {DEFAULT_METHOD!r}."
            )
        if found.setdefault(name, trainer_class) is not trainer_class:
            raise InputError(f"Two of the methods are called {name!r}. Give your own trainer class another name.")
    return found


def _word(method: Method) -> str:
    return str(method).strip().lower()


def _standard(configs: Mapping[str, Any]) -> dict[str, Splits]:
    read = {name: load(data) if isinstance(data, str | Path) else data for name, data in configs.items()}
    return {name: with_original_candidates(splits_with_sets(data)) for name, data in read.items()}


def _write_files(folder: Path, datasets: Datasets, facts: dict[str, Any]) -> None:
    with staging_files([folder / name for name in FILE_NAMES]) as (page, latex, table, whole):
        page.write_bytes(comparison_page(datasets).encode())
        latex.write_bytes(comparison_latex(datasets).encode())
        write_delimited(tidy_rows(datasets), table, ",")
        whole.write_bytes((json.dumps(facts, indent=2) + "\n").encode())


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
