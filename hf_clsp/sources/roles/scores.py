"""Find a model's scores."""

import re

import numpy as np

from hf_clsp.core.columns import LABEL, first_column, plain_name, require_column
from hf_clsp.core.errors import InputError, listing, option
from hf_clsp.dataset.tables import holds_fractions, holds_numbers
from hf_clsp.sources.names import SCORE_NAMES, SCORES_NAMES, names_a_detail, names_a_person, names_a_summary, number_in
from hf_clsp.sources.roles.class_columns import (
    NAMED_AFTER_CLASSES,
    class_columns,
    classes_of_columns,
    columns_of_classes,
)
from hf_clsp.sources.roles.decision import NAMED, USUAL_NAME
from hf_clsp.sources.roles.shapes import has_models, scores_in
from hf_clsp.sources.roles.table import Table, objects_in
from hf_clsp.sources.ways.columns import MODEL, ScoredColumn
from hf_clsp.sources.ways.nested import is_plain_number, keys_of
from hf_clsp.sources.ways.way import Role, Way

_SCORED = "each label has a score"
_SCORE_NAME = re.compile(r"(^|_)(score|prob|proba|probability|logit|p)(_|\d|$)")
_RANKED_SCORE = re.compile(r"(?<![a-z])(?:score|probability|prob|confidence|conf)(?![a-z])")


def find_clear_scores(table: Table) -> list[Way]:
    """Scores that can be nothing else, and may stand beside people's votes."""
    if table.options.scores_column is not None:
        return [scores_in(table, require_column(table.options.scores_column, table.names, "scores_column"), NAMED)]
    columns = [name for name in table.open_columns if not (names_a_summary(name) or names_a_person(name))]
    named = [name for name in columns if plain_name(name).split("_")[-1] in SCORES_NAMES and not names_a_detail(name)]
    found = {name: USUAL_NAME for name in named if not holds_numbers(table.dataset, name)}
    found = {name: _SCORED for name in columns if _holds_scored_objects(table, name)} | found
    if found:
        return [scores_in(table, name, why) for name, why in found.items()]
    if pairs := _ranked_pairs(table, columns):
        return [ScoredColumn(Role.SCORES, pair, "a label beside its score", _model_of(pair[1])) for pair in pairs]
    numeric = [name for name in columns if _SCORE_NAME.search(plain_name(name)) and holds_numbers(table.dataset, name)]
    class_of = columns_of_classes(table.classes, numeric) if len(numeric) > 1 else None
    is_all = class_of and not table.listed and class_of.items() <= classes_of_columns(numeric).items()
    if is_all or (not class_of and len(numeric) > 1 and _adding_up_to_one(table, numeric) == numeric):
        class_of = classes_of_columns(numeric, table.listed)
    fits = class_of and (not table.listed or list(class_of.values()) == table.listed)
    return [class_columns(Role.SCORES, class_of, "by name")] if class_of and fits else []


def find_likely_scores(table: Table, taken: list[str], *, is_asked: bool) -> list[Way]:
    """Scores in plainly named columns. Only where a flag asks for scores may they be any numbers."""
    columns = [name for name in table.open_columns if name not in taken]
    if objects := [name for name in columns if _holds_scored_objects(table, name)]:
        return [scores_in(table, objects[0], _SCORED)]
    named = columns_of_classes(table.listed or [], table.names)
    if named and (is_asked or any(holds_fractions(table.dataset, name) for name in named)):
        return [class_columns(Role.SCORES, named, NAMED_AFTER_CLASSES)]
    numeric = [name for name in columns if holds_numbers(table.dataset, name)]
    named_so = [name for name in numeric if _SCORE_NAME.search(plain_name(name))]
    found = named_so if len(named_so) > 1 and is_asked else _adding_up_to_one(table, numeric)
    found = found or (numeric if is_asked and _are_alike(table, numeric) else [])
    class_of = classes_of_columns(found, table.listed)
    is_scored = is_asked or any(holds_fractions(table.dataset, name) for name in found)
    if found and is_scored and (not table.listed or list(class_of.values()) == table.listed):
        return [class_columns(Role.SCORES, class_of, "they look like one model's scores; --classes chooses others")]
    return []


def no_scores(table: Table) -> InputError:
    return InputError(
        f"Cannot tell which of the columns {listing(table.names)} are scores. Name a column of lists or objects with "
        f"{option('scores_column')}, or list the classes, as their columns are called, with --classes."
    )


def find_score_beside(table: Table) -> str | None:
    """A column `score` of probabilities, in a table where each row has one label."""
    name = table.find(*SCORE_NAMES)
    if name is None or not holds_numbers(table.dataset, name):
        return None
    numbers = table.numbers([name])
    return name if (numbers % 1 > 0).any() and not (numbers > 1).any() else None


def _holds_scored_objects(table: Table, name: str) -> bool:
    """`{"label": "cat", "score": 0.7}`, or shares such as `{"cat": 0.7, "dog": 0.3}`."""
    records = objects_in(table.sample(name)) if table.is_nested(name) else []
    if all(keys := list(map(keys_of, records))):
        return has_models(table, name) or (
            bool(keys) and all(each and each.label and each.score and not each.voter for each in keys)
        )
    values = [[value for value in record.values() if value is not None] for record in records]
    are_shares = all(all(map(is_plain_number, row)) and min(row, default=0) >= 0 and sum(row) < 1.1 for row in values)
    return are_shares and any(value % 1 for row in values for value in row)


def _ranked_pairs(table: Table, columns: list[str]) -> list[tuple[str, str]]:
    """Columns of labels and of their scores: `llm_label` with `llm_score`, or `intent1` with `conf1`."""
    scores = [
        name for name in columns if _RANKED_SCORE.search(plain_name(name)) and holds_fractions(table.dataset, name)
    ]
    labels = [name for name in columns if name not in scores and table.is_simple(name) and plain_name(name) != LABEL]
    label_of = {}
    for score in scores:
        words = ("label", "class", "prediction", "pred", "answer")
        alike = [re.sub(_RANKED_SCORE, word, plain_name(score)) for word in words]
        stems = [re.sub(_RANKED_SCORE, "", plain_name(score))] if re.search(r"label|pred", plain_name(score)) else []
        before = table.names[table.names.index(score) - 1]
        is_ranked = number_in(score) and before in labels and not holds_fractions(table.dataset, before)
        label_of[score] = first_column([*alike, *stems], labels) or (before if is_ranked else None)
    is_all_paired = all(label_of[score] for score in scores if number_in(score))
    return [(label, score) for score, label in label_of.items() if label and is_all_paired]


def _model_of(score: str) -> str:
    """`llm` for `llm_score_1`, and `gpt4` for `gpt4_score`."""
    return (
        re.sub(r"(top_?\d*|label_?\d*|pred_?\d*)_*$", "", _RANKED_SCORE.split(plain_name(score))[0]).strip("_") or MODEL
    )


def _adding_up_to_one(table: Table, numeric: list[str]) -> list[str]:
    """The first or the last columns that do."""
    sample = table.numbers(numeric) if len(numeric) > 1 else np.zeros((1, 1))
    for step in (1, -1):
        totals = sample[:, ::step].cumsum(axis=1)
        if (complete := np.flatnonzero((np.abs(totals - 1) < 0.05).all(axis=0))).size and complete[-1] > 0:
            count = complete[-1] + 1
            # Columns that add next to nothing are rare classes, or else features.
            if count == len(numeric) or (np.abs(totals[:, count - 1] - 1) < 0.011).all():
                return numeric[::step][:count][::step]
    return []


def _are_alike(table: Table, numeric: list[str]) -> bool:
    """Whether all could be one model's scores: shares or not, and whole numbers or not."""
    if len(numeric) < 2:
        return False
    sample = np.nan_to_num(table.numbers(numeric), nan=0.5)
    is_share, is_whole = ((sample >= 0) & (sample <= 1)).all(axis=0), (sample % 1 == 0).all(axis=0) & sample.any(axis=0)
    return not (
        (is_share.sum() > 1 and not is_share.all()) or (is_whole.any() and not is_whole.all() and len(sample) > 1)
    )
