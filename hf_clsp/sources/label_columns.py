"""Carry out a decision: bring the true labels, votes and candidate sets of every split into the dataset format."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from datasets import ClassLabel, Dataset

from hf_clsp.core.candidates import MOST_CANDIDATES, CandidateSets
from hf_clsp.core.columns import (
    CANDIDATE_VOTES,
    CANDIDATES,
    CHECKED_LABEL,
    LABEL,
    LABEL_NAMES,
    ORIGINAL_CANDIDATES,
    TRAIN,
    UNKNOWN_LABEL,
    find_column,
    plain_name,
)
from hf_clsp.core.digests import digest
from hf_clsp.core.errors import InputError, cell, listing, option
from hf_clsp.core.names import fold, is_class_number, without_zero_decimal
from hf_clsp.core.votes import NO_VOTER, Votes
from hf_clsp.dataset.label_tables import labels_column, votes_column
from hf_clsp.dataset.tables import Splits, arrow_column, class_names, one_column, set_aside, sets_column, with_columns
from hf_clsp.runtime.messages import logger
from hf_clsp.sources.classes import Classes, choose_classes
from hf_clsp.sources.items import Gathered, gather, read_truth
from hf_clsp.sources.labels import Labels
from hf_clsp.sources.meanings import STEP, as_meant, find_meanings
from hf_clsp.sources.options import ClassOptions
from hf_clsp.sources.own_columns import with_classes
from hf_clsp.sources.roles.decision import LIKELY, NAMED, TOOLS_LAYOUT, Decision
from hf_clsp.sources.sense import check_truth, find_majority, share_among
from hf_clsp.sources.truth_file import TruthFile
from hf_clsp.sources.ways.way import Context, Role


@dataclass(frozen=True)
class Labelled:
    splits: Splits
    classes: Classes
    # Whether the user's own column `checked_label` held answers.
    has_checked: bool
    # As it stands after the check of sense.
    decision: Decision


def standardise_labels(
    splits: Splits,
    decision: Decision,
    options: ClassOptions,
    listed: list[str] | None = None,
    truth_file: TruthFile | None = None,
    decimal: str | None = None,
) -> Labelled:
    """All columns of labels then share one class list. Sets that the decision does not name are left alone."""
    truths = {split: read_truth(dataset, split, decision, listed) for split, dataset in splits.items()}
    known = listed or next((each.declared_classes for each in truths.values() if each and each.declared_classes), None)
    true_names = {str(spelling) for labels in truths.values() if labels for spelling in labels.spellings}
    gathered = {}
    for split, dataset in splits.items():
        context = Context(split, known, true_names, options.separator, decimal, decision.cut)
        gathered[split] = part = gather(dataset, decision, truths[split], context)
        if truth_file:
            gathered[split] = replace(part, truth=truth_file.labels_for(part.dataset, split, listed or ()))

    if TRAIN in gathered and (better := _reconsidered(decision, gathered[TRAIN], known)) is not decision:
        if decision.truth and not better.truth and plain_name(name := decision.truth.column) in LABEL_NAMES:
            splits = {
                split: set_aside(rows, name) if name in rows.column_names else rows for split, rows in splits.items()
            }
        return standardise_labels(splits, better, options, listed, truth_file, decimal)

    parts = gathered.values()
    columns = [each for part in parts for each in (*part.given, part.original, part.exported_votes) if each]
    columns += [part.truth for part in parts if part.truth]
    checked = [part.checked for part in parts if part.checked]
    has_checked = _are_answers(checked, columns, listed)
    classes = choose_classes(columns + checked * has_checked, listed, options)
    if not classes.names and not decision.ways:
        return Labelled(splits, classes, False, decision)
    if classes.are_found and options.skip_unknown_labels:
        raise InputError(f"{option('skip_unknown_labels')} needs to know the classes. List them with --classes.")
    if meant := {name: names for name, names in classes.meanings.items() if STEP not in name or len(names) > 1}:
        examples = [f"{name.replace(STEP, ' / ')!r:.40} as {listing(meant[name], most=3)}" for name in list(meant)[:3]]
        logger.warning(f"Read {'; '.join(examples)}. To keep such classes apart, list them with {option('classes')}.")
    if classes.are_found and Role.RULED_OUT in decision.roles:
        logger.warning(
            f"The classes are taken to be {listing(classes.names)}. If one is never ruled out, list all with --classes."
        )

    writer = _Writer(decision, classes, Counter() if options.skip_unknown_labels else None)
    has_truth = decision.truth is not None or truth_file is not None
    standard = {
        split: writer.write(part if has_checked else replace(part, checked=None), split, has_truth=has_truth)
        for split, part in gathered.items()
    }
    if writer.skipped:
        commonest = listing([f"{name:.40}" for name, _ in writer.skipped.most_common()], most=5)
        logger.warning(
            f"Answers outside the classes, which are read as no vote: {writer.skipped.total():,} ({commonest})."
        )
    return Labelled(standard, classes, has_checked, decision)


def _reconsidered(decision: Decision, train: Gathered, classes: list[str] | None) -> Decision:
    """Without a voter that only repeats the majority, and without true labels that answer another question."""
    voters = [way for way in decision.ways if way.role == Role.VOTES and way.why != NAMED and len(way.columns) == 1]
    if len(voters) == len(train.given) and (majority := find_majority(train.given)):
        logger.warning(
            f"Column {majority!r} only repeats the majority of the other voters, so it is not counted as one."
        )
        ways = tuple(way for way in voters if way.columns != (majority,))
        return replace(decision, ways=ways, ignored=(*decision.ignored, majority))
    truth = train.truth
    if not (decision.has_votes and decision.truth and truth) or decision.truth.why == NAMED or truth.declared_classes:
        return decision
    meanings = find_meanings([*train.given, truth], classes)
    truth, *given = (as_meant(labels, meanings) for labels in (truth, *train.given))
    is_numbered = all(is_class_number(without_zero_decimal(str(each))) for each in truth.spellings)
    if (is_numbered and (classes or any(labels.declared_classes for labels in given))) or not given:
        return decision
    given = [replace(given[0], declared_classes=classes)] if classes else given
    if decision.truth.why == TOOLS_LAYOUT:
        return decision
    if decision.truth.why == LIKELY or decision.tool:
        is_given_up = share_among(truth, given) <= (0.5 if decision.truth.why == LIKELY else 0)
        return replace(decision, truth=None, ignored=(*decision.ignored, truth.column)) if is_given_up else decision
    check_truth(truth, given)
    return decision


def _are_answers(checked: list[Labels], others: list[Labels], listed: list[str] | None) -> bool:
    """A column that names no class, such as one of `yes` and `no`, only has the same name as ours."""

    def names_in(columns: list[Labels]) -> set[str]:
        spellings = (each for labels in columns for each in labels.declared_classes or labels.spellings)
        return {fold(without_zero_decimal(str(each))) for each in spellings}

    return bool(checked) and not names_in(checked).isdisjoint(names_in(others) | set(map(fold, listed or ())))


@dataclass(frozen=True)
class _Writer:
    decision: Decision
    classes: Classes
    skipped: Counter[str] | None

    def write(self, part: Gathered, split: str, *, has_truth: bool) -> Dataset:
        names, num_rows = self.classes.names, len(part.dataset)
        dataset = with_classes(part.dataset, split, names, with_sets=bool(self.decision.ways))
        truth, additions = _one_label_each(part.truth, num_rows, self.classes), []
        if self.decision.ways:
            sets, votes = self._sets_and_votes(part, split)
            sets = _filled(sets, None if split == TRAIN else truth)
            additions.append(sets_column(CANDIDATES, sets, names))
            if self.decision.original or find_column(ORIGINAL_CANDIDATES, dataset.info.features):
                original = self._original(part, split, truth) if self.decision.original else sets
                additions.append(sets_column(ORIGINAL_CANDIDATES, original, names))
            elif part.given:
                dataset = _make_room(dataset, CANDIDATES, None if self.decision.has_votes else part.given[0].column)
            if votes is not None:
                is_exported = CANDIDATE_VOTES in self.decision.used_columns
                dataset = dataset if is_exported else _make_room(dataset, CANDIDATE_VOTES, None)
                additions.append(votes_column(_for_storage(votes), names))
        if has_truth:
            source = part.truth.column if part.truth and part.truth.split == split else None
            if part.truth and (parents := _are_parents(part.truth, self.classes)).any():
                logger.warning(
                    f"True labels of split {split!r} that name only a parent, and count as unknown: {parents.sum():,}."
                )
                source = None
            dataset = _make_room(dataset, LABEL, source) if part.truth else dataset
            if source != LABEL or class_names(dataset, LABEL) != names:
                additions.append(one_column(LABEL, pa.array(truth), ClassLabel(names=names), digest(truth)))
        if part.checked:
            dataset = _make_room(dataset, CHECKED_LABEL, part.checked.column)
            additions.append(labels_column(CHECKED_LABEL, _one_label_each(part.checked, num_rows, self.classes), names))
        return with_columns(dataset, *additions)

    def _sets_and_votes(self, part: Gathered, split: str) -> tuple[CandidateSets, Votes | None]:
        """Every way of giving labels ends in one table of votes. It is stored only where it says more than the sets."""
        decision, num_rows = self.decision, len(part.dataset)
        votes = decision.cut.of_votes(_votes_of(part.given, num_rows, self.classes, self.skipped))
        sets, is_ruled_out = _voted_sets(votes), Role.RULED_OUT in decision.roles
        if is_ruled_out and part.given:
            sets = _all_but(sets)
        is_one_each = (
            split == TRAIN and decision.sets_may_be_votes and sets.sizes.max() == 1 and len(votes) == len(sets.values)
        )
        has_repeats = split == TRAIN and decision.sets_may_be_votes and len(votes) > len(sets.values)
        are_votes = decision.has_votes or is_one_each or has_repeats
        if split == TRAIN and (are_votes or self.skipped is not None):
            self._note_silent_rows(sets)
        elif split == TRAIN:
            _refuse_empty_sets(sets, decision.columns[0], is_ruled_out=is_ruled_out)
        if part.exported_votes:
            return sets, _votes_of([part.exported_votes], num_rows, self.classes, self.skipped)
        if is_one_each:
            votes = replace(votes, voters=np.zeros(len(votes), np.int32), voter_names=tuple(decision.columns))
        return sets, votes if are_votes and part.given else None

    def _note_silent_rows(self, sets: CandidateSets) -> None:
        if not len(sets.values):
            raise InputError(
                f"There is no vote at all in {listing(self.decision.columns)}. Check the columns and the classes. "
                "For a model's scores, give --top-k."
            )
        if (silent := np.flatnonzero(sets.sizes == 0)).size:
            logger.warning(
                f"{len(silent):,} of {len(sets):,} rows have no vote, and get every class (first: row {silent[0]})."
            )

    def _original(self, part: Gathered, split: str, truth: np.ndarray) -> CandidateSets:
        given = [part.original] if part.original else []
        sets = _voted_sets(_votes_of(given, len(part.dataset), self.classes, self.skipped))
        if split == TRAIN:
            _refuse_empty_sets(sets, given[0].column)
        return _filled(sets, truth)


def _make_room(dataset: Dataset, target: str, source: str | None) -> Dataset:
    """Free the name `target` for what `source` holds, without losing a column. With None, it comes from several."""
    if source == target or (holder := find_column(target, dataset.info.features)) is None:
        return dataset
    if holder == source:
        # `Label` becomes `label`, whereas `fine_label` stays beside it.
        return dataset.rename_column(holder, target)
    is_copy = holder == target and source in dataset.info.features
    is_copy = is_copy and arrow_column(dataset, str(source)).equals(arrow_column(dataset, target))
    return dataset if is_copy else set_aside(dataset, holder)


def _votes_of(parts: list[Labels], num_rows: int, classes: Classes, skipped: Counter[str] | None) -> Votes:
    """Labels outside the classes are an error, or else are counted in `skipped`."""
    voter_of: dict[str, int] = {}
    arrays = [(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, np.int64), np.empty(0))]
    is_denial = [np.empty(0, bool)]
    for part in (as_meant(each, classes.meanings) for each in parts):
        labels = classes.numbers_of(part, skipped)
        is_denial.append(np.full(len(labels), part.are_denials)[labels != UNKNOWN_LABEL])
        # The last place serves `NO_VOTER`.
        known = np.array([*(voter_of.setdefault(name, len(voter_of)) for name in part.voter_names), NO_VOTER], np.int32)
        voters = np.full(len(labels), NO_VOTER, np.int32) if part.voters is None else known[part.voters]
        arrays.append((part.rows, voters, labels, np.full(len(labels), np.nan) if part.scores is None else part.scores))
    rows, voters, labels, scores = map(np.concatenate, zip(*arrays, strict=True))
    votes = Votes(rows, voters, labels, scores, tuple(voter_of), num_rows, len(classes.names))
    if (labels == UNKNOWN_LABEL).any():
        votes = votes.keep(labels != UNKNOWN_LABEL)
    if (denied := np.concatenate(is_denial)).any():
        votes = _with_denials_turned(votes, denied)
    return votes.keep(np.argsort(votes.rows, kind="stable")) if (np.diff(votes.rows) < 0).any() else votes


def _with_denials_turned(votes: Votes, is_denial: np.ndarray) -> Votes:
    """A voter who only said no to some classes of a row votes for all the others."""
    pairs = votes.rows.astype(np.int64) * (len(votes.voter_names) + 1) + votes.voters - NO_VOTER
    only_no = np.flatnonzero(~np.isin(pairs, pairs[~is_denial]))
    _, first, answers = np.unique(pairs[only_no], return_index=True, return_inverse=True)
    rest = _all_but(CandidateSets.from_pairs(answers, votes.labels[only_no], len(first), votes.num_classes))
    turned = votes.keep(np.r_[np.flatnonzero(~is_denial), only_no[first][rest.rows]])
    return replace(turned, labels=np.r_[votes.labels[~is_denial], rest.values])


def _for_storage(votes: Votes) -> Votes:
    """Scores stay in double precision until they are cut, so that a threshold means what it says."""
    return replace(votes, scores=votes.scores.astype(np.float32))


def _voted_sets(votes: Votes) -> CandidateSets:
    """A row without a vote has an empty set."""
    return CandidateSets.from_pairs(votes.rows, votes.labels, votes.num_rows, votes.num_classes)


def open_sets(no_votes: Votes, truth: np.ndarray | None) -> CandidateSets:
    """Every class, or the true label alone where a held-out row has one."""
    return _filled(_voted_sets(no_votes), truth)


def _all_but(sets: CandidateSets) -> CandidateSets:
    _require_room(len(sets) * sets.num_classes)
    return CandidateSets.from_mask(~sets.to_mask())


def _refuse_empty_sets(sets: CandidateSets, column: str, *, is_ruled_out: bool = False) -> None:
    if (empty := np.flatnonzero(sets.sizes == 0)).size:
        others = f" (and {len(empty) - 1:,} more rows)" if len(empty) > 1 else ""
        problem = "rules out every class" if is_ruled_out else "has an empty candidate set"
        raise InputError(
            f"{cell(column, TRAIN, empty[0])}{others} {problem}. If nothing is known about the row, make every class "
            "a candidate. If it holds totals, units or a note, delete it."
        )


def _filled(sets: CandidateSets, truth: np.ndarray | None) -> CandidateSets:
    """A row without a set gets its true label, which only held-out splits may offer, or else every class."""
    if not (empty := sets.sizes == 0).any():
        return sets
    truth = np.full(len(sets), UNKNOWN_LABEL) if truth is None else truth
    known, unknown = np.flatnonzero(empty & (truth >= 0)), np.flatnonzero(empty & (truth < 0))
    _require_room(len(unknown) * sets.num_classes)
    return CandidateSets.from_pairs(
        np.concatenate([sets.rows, known, np.repeat(unknown, sets.num_classes)]),
        np.concatenate([sets.values, truth[known], np.tile(np.arange(sets.num_classes), len(unknown))]),
        len(sets),
        sets.num_classes,
    )


def _one_label_each(labels: Labels | None, num_rows: int, classes: Classes) -> np.ndarray:
    """For true labels and a person's answers, on which the rows of one item must agree."""
    result = np.full(num_rows, UNKNOWN_LABEL)
    if labels is None:
        return result
    labels = as_meant(labels.keep(~_are_parents(labels, classes)), classes.meanings)
    numbers = classes.numbers_of(labels)
    given = np.flatnonzero(numbers != UNKNOWN_LABEL)
    result[labels.rows[given[::-1]]] = numbers[given[::-1]]
    if labels.origins is not None and (clash := given[result[labels.rows[given]] != numbers[given]]).size:
        place = cell(labels.column, labels.split, labels.origins[clash[0]])
        raise InputError(f"{place} gives its item another true label than an earlier row. Correct one of them.")
    return result


def _are_parents(labels: Labels, classes: Classes) -> np.ndarray:
    """Such a label does not say which class is true."""
    return np.array([len(classes.meanings.get(str(each), ())) > 1 for each in labels.spellings], bool)[labels.codes]


def _require_room(labels: int) -> None:
    if labels > MOST_CANDIDATES:
        raise InputError(
            f"The sets would hold {labels:,} labels, and the limit is {MOST_CANDIDATES:,}. Take fewer rows."
        )
