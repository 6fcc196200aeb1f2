"""Add a model's votes to those that the data has."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from datasets import Dataset, DatasetDict

from hf_clsp.core.columns import CANDIDATE_VOTES, CANDIDATES, ORIGINAL_CANDIDATES, TRAIN, unpruned_column
from hf_clsp.core.errors import InputError, listing, option, require_whole_number
from hf_clsp.core.provenance import Facts, voting_models
from hf_clsp.core.votes import Votes
from hf_clsp.dataset.images import find_image_column
from hf_clsp.dataset.label_copies import columns_that_spell_labels
from hf_clsp.dataset.label_tables import current_votes, votes_column
from hf_clsp.dataset.media import IMAGES, TEXTS, Medium
from hf_clsp.dataset.provenance import forget, provenance_of, record, with_provenance
from hf_clsp.dataset.tables import Splits, class_names, read_sets, sets_column, with_columns, without_columns
from hf_clsp.dataset.texts import find_text_column
from hf_clsp.runtime.messages import logger
from hf_clsp.sources.chat_answers import classes_in
from hf_clsp.sources.class_descriptions import read_class_descriptions
from hf_clsp.sources.formats.text import read_text
from hf_clsp.sources.load import load_splits
from hf_clsp.sources.options import SourceOptions
from hf_clsp.sources.own_columns import made_from_votes
from hf_clsp.sources.splits import like, require_candidates
from hf_clsp.sources.ways.way import Cut
from hf_clsp.voting.asking import Answer, Model, answers_of
from hf_clsp.voting.endpoint import Endpoint
from hf_clsp.voting.question import Question

# The client keeps no more connections than this.
_MOST_AT_ONCE = 100


@dataclass(frozen=True)
class VotingSettings:
    """`vote` describes each."""

    model: str | Path
    endpoint: str | None = None
    class_descriptions: str | Path | Mapping[str, str] | None = None
    prompt: str | Path | None = None
    text_column: str | None = None
    image_column: str | None = None
    top_k: int | None = None
    concurrency: int = 8
    max_tokens: int | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.model, str | Path) or not str(self.model).strip():
            raise InputError(f"Give {option('model')} a model's name or folder.")
        require_whole_number("The concurrency", self.concurrency, least=1, most=_MOST_AT_ONCE)
        for name in ("top_k", "max_tokens"):
            if (value := getattr(self, name)) is not None:
                require_whole_number(name, value, least=1)
        if self.max_tokens and self.endpoint is None:
            raise InputError(f"{option('max_tokens')} is for a model on a server. Leave it out.")
        if self.text_column and self.image_column:
            raise InputError("A model votes on texts or on pictures. Name one column.")


def vote(
    data: Any,
    model: str | Path,
    *,
    endpoint: str | None = None,
    classes: str | Path | Sequence[str] | None = None,
    class_descriptions: str | Path | Mapping[str, str] | None = None,
    prompt: str | Path | None = None,
    text_column: str | None = None,
    image_column: str | None = None,
    label_column: str | None = None,
    labels_as: str | None = None,
    top_k: int | None = None,
    concurrency: int = 8,
    max_tokens: int | None = None,
) -> Dataset | DatasetDict:
    """Ask a model for the class of each training row, and return the data with one more voter, named after the model.

    The votes that are there stay, so several calls make a panel for `resolve`. Answers are cached as they arrive, and
    no row is asked about twice. A refusal, or an answer outside the classes, is no vote.

    Args:
        data: Texts or pictures, with or without votes, in any form that `load` reads. It is not changed.
        model: A Hub id or a folder: a zero-shot model, a classifier or a chat model. With `endpoint`, its name there.
        endpoint: The address of a server that speaks OpenAI's chat protocol. The key comes from `OPENAI_API_KEY`.
        classes: The classes, as in `load`. Data that has labels already needs none.
        class_descriptions: What each class means, as a dict by class name or as a file.
        prompt: A file with a prompt in place of the default. For a chat model, `{classes}` and `{text}` in it are
            filled in. For a zero-shot model it is one sentence with `{class}`.
        text_column: The texts to ask about.
        image_column: The pictures to ask about.
        label_column: A column of labels, as in `load`.
        labels_as: What those labels are for, as in `resolve`.
        top_k: How many of each row's best scores are kept, if the model has scores; 5 by default.
        concurrency: How many requests the server gets at a time.
        max_tokens: The most that the server may write for a row. The default is the server's own limit.
    """
    columns = text_column, image_column
    settings = VotingSettings(model, endpoint, class_descriptions, prompt, *columns, top_k, concurrency, max_tokens)
    options = SourceOptions.of(any_labels=True, classes=classes, label_column=label_column, labels_as=labels_as)
    splits = load_splits(data, options)
    return like(DatasetDict(splits) if isinstance(data, str | Path) else data, vote_on_splits(splits, settings)[0])


def vote_on_splits(splits: Splits, settings: VotingSettings) -> tuple[Splits, Facts]:
    """The splits with the new voter, and what the run did."""
    require_candidates(splits)
    train, classes = splits[TRAIN], class_names(splits[TRAIN], CANDIDATES) or []
    if len(classes) < 2:
        raise InputError(f"There is only the class {listing(classes)}. List them all with {option('classes')}.")
    column, medium = _find_items(splits, settings)
    described = read_class_descriptions(given, classes) if (given := settings.class_descriptions) else {}
    model = _model_for(settings, Question(classes, described, medium is IMAGES, _read_prompt(settings.prompt)))
    earlier, facts = _earlier_votes(train), model.facts | {"column": column}
    voter = _voters_name(facts, earlier, voting_models(provenance_of(splits)))

    answers, usage = answers_of(model, train, column, medium)
    new, unread = _votes_in(answers, classes, voter, Cut(settings.top_k))
    if unread:
        examples = listing([f"{answer:.80}" for answer, _ in unread.most_common(3)])
        logger.warning(
            f"Refusals and answers outside the classes, which are no vote: {unread.total():,} of {len(train):,}, "
            f"such as {examples}."
        )
    facts |= {"voter": voter, "rows_without_vote": unread.total()}
    voted = _with_votes(splits, _joined(earlier, new), facts)
    return voted, facts | asdict(usage) | {"votes": len(train) - unread.total()}


def _find_items(splits: Splits, settings: VotingSettings) -> tuple[str, Medium]:
    train = splits[TRAIN]
    images = None if settings.text_column else find_image_column(train, settings.image_column)
    if not (
        column := images or find_text_column(train, settings.text_column, columns_that_spell_labels(splits), eager=True)
    ):
        raise InputError(
            f"There are no texts or pictures to ask about among {listing(train.column_names)}. "
            f"Name them with {option('text_column')} or {option('image_column')}."
        )
    medium = IMAGES if images else TEXTS
    logger.info(f"The model sees the {medium.plural} in {column!r} of the training rows, and no other column.")
    return column, medium


def _read_prompt(file: str | Path | None) -> str | None:
    if file is None:
        return None
    if len(str(file)) > 255 or not (path := Path(file).expanduser()).is_file():
        raise InputError(f"There is no file {str(file)!r:.80}. Give {option('prompt')} a file that holds the prompt.")
    if not (prompt := read_text(path).replace("\r\n", "\n").strip()):
        raise InputError(f"{path} is empty. Write the prompt into it.")
    return prompt


def _model_for(settings: VotingSettings, question: Question) -> Model:
    if settings.endpoint is not None:
        return Endpoint(settings.endpoint, str(settings.model), question, settings.concurrency, settings.max_tokens)
    # It brings torch with it, which asking a server has no need of.
    from hf_clsp.voting.local import LocalModel

    return LocalModel(str(settings.model), question)


def _earlier_votes(train: Dataset) -> Votes:
    """Bare sets become the votes of one voter. A set of every class says nothing."""
    if (votes := current_votes(train)) is not None:
        return votes
    sets = read_sets(train, unpruned_column(train.column_names))
    voters, scores = np.zeros(len(sets.values), np.int32), np.full(len(sets.values), np.nan, np.float32)
    votes = Votes(sets.rows, voters, sets.values, scores, (CANDIDATES,), len(sets), sets.num_classes)
    logger.info(f"The data's candidate sets are kept as the votes of a voter {CANDIDATES!r}.")
    return votes.keep(sets.sizes[sets.rows] < sets.num_classes)


def _voters_name(facts: Facts, earlier: Votes, models: list[Facts]) -> str:
    """A model that is asked the same again takes its own place. With another prompt, it is another voter."""
    if same := next((each for each in models if {name: each.get(name) for name in facts} == facts), None):
        logger.info(f"The data has the answers of {same['voter']!r} to this question already. They are renewed.")
        return same["voter"]
    taken = {*earlier.voter_names, *(each["voter"] for each in models)}
    names = (facts["model"] if number == 1 else f"{facts['model']} ({number})" for number in count(1))
    return next(name for name in names if name not in taken)


def _votes_in(answers: list[Answer], classes: list[str], voter: str, cut: Cut) -> tuple[Votes, Counter[str]]:
    """The votes, and the answers that gave none."""
    read, unread, found = cache(classes_in(classes)), Counter[str](), list[tuple[int, int, float]]()
    for row, answer in enumerate(answers):
        if not isinstance(answer, str):
            found += [(row, label, answer[label]) for label in cut.of_matrix(np.array([answer])).values.tolist()]
        elif labels := read(answer):
            found += [(row, label, np.nan) for label in labels]
        else:
            unread[answer] += 1
    rows, labels, scores = np.array(found).reshape(-1, 3).T
    arrays = rows.astype(np.int32), np.zeros(len(rows), np.int32), labels.astype(np.int64), scores.astype(np.float32)
    return Votes(*arrays, (voter,), len(answers), len(classes)), unread


def _joined(earlier: Votes, new: Votes) -> Votes:
    """`new` has one voter, whose earlier votes give way."""
    names = tuple(dict.fromkeys([*earlier.voter_names, *new.voter_names]))
    number = names.index(new.voter_names[0])
    parts = earlier.keep(earlier.voters != number), replace(new, voters=new.voters + number)
    fields = "rows", "voters", "labels", "scores"
    arrays: dict[str, Any] = {name: np.concatenate([getattr(part, name) for part in parts]) for name in fields}
    votes = replace(new, voter_names=names, **arrays)
    return votes.keep(np.argsort(votes.rows, kind="stable"))


def _with_votes(splits: Splits, votes: Votes, facts: Facts) -> Splits:
    """What was resolved or pruned from the earlier votes no longer holds. A person's answers stay."""
    provenance, classes = provenance_of(splits), class_names(splits[TRAIN], CANDIDATES) or []
    if {"pruning", "resolving"} & provenance.keys():
        logger.warning("Resolved labels and pruned sets do not know the new votes, and are left out. Make them again.")
    stale = [ORIGINAL_CANDIDATES, *(name for name in made_from_votes(splits[TRAIN]) if name != CANDIDATE_VOTES)]
    splits = {split: without_columns(dataset, *stale) for split, dataset in splits.items()}
    columns = sets_column(CANDIDATES, votes.to_sets(), classes), votes_column(votes, classes)
    splits = forget(splits | {TRAIN: with_columns(splits[TRAIN], *columns)}, "pruning", "resolving")
    models = [*(each for each in voting_models(provenance) if each["voter"] != facts["voter"]), facts]
    splits = with_provenance(splits, provenance_of(splits) | {"voting": {"models": models}})
    origin = {name: value for name, value in provenance.get("candidates", {}).items() if name in ("columns", "tool")}
    return record(splits, "candidates", origin | {"how": "votes and scores" if votes.is_score.any() else "votes"})
