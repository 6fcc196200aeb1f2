"""Make candidate sets from true labels."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc
from datasets import Dataset
from numpy.typing import ArrayLike

from hf_clsp.core.candidates import CandidateSets
from hf_clsp.core.columns import (
    CANDIDATES,
    CHECKED_LABEL,
    LABEL,
    ORIGINAL_CANDIDATES,
    TRAIN,
    UNKNOWN_LABEL,
    choose_column,
    unpruned_column,
)
from hf_clsp.core.digests import digest
from hf_clsp.core.errors import InputError, cell, listing, option, require_number, require_seed
from hf_clsp.dataset.provenance import forget, keep_rows, note_label_columns, provenance_of, record
from hf_clsp.dataset.tables import (
    Splits,
    arrow_column,
    class_names,
    read_label_column,
    read_sets,
    set_aside,
    sets_column,
    with_columns,
    without_columns,
)
from hf_clsp.runtime.messages import logger
from hf_clsp.simulation import generators
from hf_clsp.simulation.generators import long_tail_rows, uniform_sets, with_noise, without_singletons
from hf_clsp.sources.flip_matrix import read_flip_matrix
from hf_clsp.sources.splits import (
    require_candidates,
    standardise,
    with_true_labels,
    without_votes,
)

UNIFORM, LABEL_DEPENDENT, HIERARCHICAL, INSTANCE_DEPENDENT, MATRIX = (
    "uniform",
    "label-dependent",
    "hierarchical",
    "instance-dependent",
    "matrix",
)
_EXAMPLES = "uniform:0.4, label-dependent, hierarchical:0.5, instance-dependent:0.4 or matrix:FILE"
# From the training rows, their true labels, the classes and a seed, to the rows' logits and the model's description.
CleanModel = Callable[[Dataset, np.ndarray, list[str], int], tuple[np.ndarray, str]]
# CIFAR-100's coarse label for each fine one. A sample of its rows may not show every class.
_CIFAR100_GROUPS = np.fromstring(
    "4 1 14 8 0 6 7 7 18 3 3 14 9 18 7 11 3 9 7 11 6 11 5 10 7 6 13 15 3 15 0 11 1 10 12 14 16 9 11 5 5 19 8 8 15 13 "
    "14 17 18 10 16 4 17 4 2 0 17 4 18 17 10 3 2 12 12 16 12 1 9 19 2 10 0 1 16 12 9 13 15 13 16 19 2 4 6 19 5 5 8 19 "
    "18 1 2 15 6 0 17 8 14 13",
    dtype=np.int64,
    sep=" ",
)


def simulate_splits(
    splits: Splits,
    simulation: str | ArrayLike | None,
    clean_model: CleanModel,
    *,
    seed: int,
    imbalance: float | None,
    noise: float,
    label_column: str | None,
    group_column: str | None,
) -> Splits:
    """As `hf_clsp.simulate`, after `check_simulation`."""
    splits = (
        standardise(splits, label_column=label_column) if simulation is None else with_true_labels(splits, label_column)
    )
    labels, names = _every_label(splits[TRAIN], label_column), class_names(splits[TRAIN], LABEL) or []
    # Separate streams, so that noise or a long tail does not change the other draws.
    for_sets, for_rows, for_noise = np.random.default_rng(seed), *np.random.default_rng(seed).spawn(2)

    if imbalance is not None:
        rows = long_tail_rows(labels, len(names), imbalance, for_rows)
        if emptied := len(np.unique(labels)) - len(np.unique(labels[rows])):
            logger.warning(
                f"At an imbalance of {imbalance:g}, {emptied} of the classes keep no row. More rows would avoid that."
            )
        splits, labels = keep_rows(splits, rows), labels[rows]
    if simulation is None:
        require_candidates(splits)
        column = unpruned_column(splits[TRAIN].column_names)
        sets, facts = read_sets(splits[TRAIN], column), provenance_of(splits).get("candidates", {})
    else:
        if CANDIDATES in splits[TRAIN].column_names:
            logger.warning("The training split's candidate sets are replaced by simulated ones.")
        sets, facts = _draw(splits, labels, names, simulation, clean_model, group_column, seed, for_sets)
    if noise:
        sets = with_noise(sets, labels, noise, for_noise)

    if simulation is not None or noise:
        splits = _with_fitting_answers(without_votes(splits), names)
    splits = {split: _without_old_sets(dataset, names) for split, dataset in splits.items()}
    splits[TRAIN] = with_columns(splits[TRAIN], sets_column(CANDIDATES, sets, names))
    splits = standardise(forget(note_label_columns(splits, [group_column, "superclass"]), "pruning"))
    changes = {name: float(value) for name, value in {"imbalance": imbalance, "noise": noise}.items() if value}
    return record(splits, "candidates", facts | changes | {"seed": int(seed)})


def check_simulation(simulation: object, *, seed: int, imbalance: float | None, noise: float) -> None:
    """The checks that need no data."""
    require_seed(seed)
    require_number("The noise", noise, least=0, most=1)
    if imbalance is not None:
        require_number(
            "The imbalance (the size of the largest class divided by the smallest)", imbalance, least=1, most=1e9
        )
    if isinstance(simulation, str):
        parse_simulation(simulation)


def _draw(
    splits: Splits,
    labels: np.ndarray,
    names: list[str],
    simulation: str | ArrayLike,
    clean_model: CleanModel,
    group_column: str | None,
    seed: int,
    rng: np.random.Generator,
) -> tuple[CandidateSets, dict[str, Any]]:
    recipe = parse_simulation(simulation) if isinstance(simulation, str) else Simulation(MATRIX)
    facts: dict[str, Any] = {"simulation": recipe.generator, "rate": recipe.rate}
    rate, width = recipe.rate or 0.0, len(names)

    def draw(chances: generators.Chances) -> CandidateSets:
        return generators.draw_sets(labels, width, chances, rng)

    if recipe.generator == UNIFORM or width == 1:
        return uniform_sets(labels, width, rate, rng), facts
    if recipe.generator == LABEL_DEPENDENT:
        return draw(lambda rows: generators.label_dependent_chances(labels[rows], width)), facts
    if recipe.generator == HIERARCHICAL:
        groups = group_of_each_class(splits[TRAIN], labels, names, group_column)
        return draw(lambda rows: generators.hierarchical_chances(labels[rows], groups, rate)), facts
    if recipe.generator == MATRIX:
        matrix = read_flip_matrix(Path(recipe.matrix_file).expanduser() if recipe.matrix_file else simulation, names)
        return draw(lambda rows: matrix[labels[rows]]), facts | {"matrix_digest": digest(matrix)}

    logits, model = clean_model(splits[TRAIN], labels, names, seed)
    sets = draw(lambda rows: generators.instance_dependent_chances(logits[rows], labels[rows], rate))
    return without_singletons(sets, rng), facts | {"clean_model": model, "reads_true_labels": True}


def _every_label(train: Dataset, label_column: str | None) -> np.ndarray:
    if LABEL not in train.column_names:
        raise InputError(
            f"Simulating needs true labels, and there is no column {LABEL!r}. "
            f"Give {option('label_column')} one of {listing(train.column_names)}."
        )
    labels = read_label_column(train)
    if (unknown := np.flatnonzero(labels == UNKNOWN_LABEL)).size:
        raise InputError(
            f"{cell(label_column or LABEL, TRAIN, unknown[0])} has no true label, and simulating needs one in every "
            f"training row. Label or drop the rows that have none ({len(unknown):,} in all)."
        )
    return labels


def _with_fitting_answers(splits: Splits, names: list[str]) -> Splits:
    """A person's answers are never dropped, but they count only if they are about the same classes."""
    train = splits[TRAIN]
    if CHECKED_LABEL not in train.column_names:
        return splits
    if class_names(train, CHECKED_LABEL) in (None, names):
        logger.info(f"The answers in {CHECKED_LABEL!r} stay, and still decide their rows.")
        return splits
    logger.warning(
        f"The answers in {CHECKED_LABEL!r} are about other classes. They are kept under another name, and not used."
    )
    return {
        split: set_aside(dataset, CHECKED_LABEL) if CHECKED_LABEL in dataset.column_names else dataset
        for split, dataset in splits.items()
    }


def _without_old_sets(dataset: Dataset, names: list[str]) -> Dataset:
    """A held-out split keeps its sets, unless they are over other classes than the labels now are."""
    is_stale = CANDIDATES in dataset.column_names and class_names(dataset, CANDIDATES) not in (None, names)
    return without_columns(dataset, ORIGINAL_CANDIDATES, *[CANDIDATES] * is_stale)


@dataclass(frozen=True)
class Simulation:
    generator: str
    rate: float | None = None
    matrix_file: str | None = None


def parse_simulation(spec: str) -> Simulation:
    name, _, argument = (part.strip() for part in spec.partition(":"))
    generator = name.lower().replace("_", "-")
    if generator == MATRIX and argument:
        return Simulation(generator, matrix_file=argument)
    if generator == LABEL_DEPENDENT and not argument:
        return Simulation(generator)
    if generator not in (UNIFORM, HIERARCHICAL, INSTANCE_DEPENDENT):
        raise InputError(f"Unknown simulation {spec!r}. Write {_EXAMPLES}.")
    try:
        if 0 <= float(argument) <= 1:
            return Simulation(generator, float(argument))
    except ValueError:
        pass
    raise InputError(
        f"The simulation {spec!r} needs a rate from 0 to 1, as in {generator}:0.4. "
        "It is the chance that a false label is a candidate."
    )


def group_of_each_class(train: Dataset, labels: np.ndarray, classes: list[str], named: str | None) -> np.ndarray:
    """From the rows' coarse labels. A class that no row has is in a group of its own."""
    is_cifar100 = len(classes) == len(_CIFAR100_GROUPS) and classes[:2] == ["apple", "aquarium_fish"]
    name = choose_column(named, ("coarse_label", "superclass"), train.column_names, "group_column")
    if name is None:
        if is_cifar100:
            return _CIFAR100_GROUPS
        raise InputError(
            "Hierarchical sets need each row's group of classes, and there is no column 'coarse_label'. "
            f"Give {option('group_column')} one of {listing(train.column_names)}."
        )
    column = arrow_column(train, name)
    if column.null_count:
        raise InputError(f"{cell(name, TRAIN, pc.index(column.is_null(), True).as_py())} has no group. Fill it in.")
    if is_cifar100 and np.array_equal(np.asarray(column), _CIFAR100_GROUPS[labels]):
        return _CIFAR100_GROUPS
    of_row = np.asarray(pc.index_in(column, pc.unique(column)))
    groups = -1 - np.arange(len(classes))
    groups[labels[::-1]] = of_row[::-1]
    if (torn := np.flatnonzero(groups[labels] != of_row)).size:
        raise InputError(
            f"{cell(name, TRAIN, torn[0])} puts class {classes[labels[torn[0]]]!r} in a second group, "
            f"{column[torn[0]].as_py()!r}. A class belongs to one group."
        )
    return groups
