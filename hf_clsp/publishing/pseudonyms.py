"""Numbers in the place of voters' names: in the rows, the provenance and the card."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np
import pyarrow as pa
from datasets import Dataset

from hf_clsp.core.arrow_types import is_text
from hf_clsp.core.columns import CANDIDATES
from hf_clsp.core.provenance import Provenance, steps_of
from hf_clsp.dataset.label_tables import read_votes, votes_column
from hf_clsp.dataset.tables import arrow_column, class_names, column_type, one_column, with_columns
from hf_clsp.hub.cards import SECTION, Card
from hf_clsp.sources.mentions import Replacer, is_unmistakable, mentions

_PSEUDONYM = re.compile(r"voter-\d+")
_SHORTEST_WORD = 3


class Pseudonyms:
    """Voters are numbered in the order of their first votes, so a pseudonym says nothing of the name."""

    def __init__(self, names: Sequence[str], classes: Collection[str]) -> None:
        distinct = dict.fromkeys(names)
        unused = (each for number in count(1) if (each := f"voter-{number}") not in distinct)
        self.of = {name: next(unused) for name in distinct if not _PSEUDONYM.fullmatch(name)}
        self._classes = classes
        words = {name: new for name, new in self.of.items() if name not in classes and any(map(str.isalpha, name))}
        # In data, `Will` may be a word. In what the user wrote about the data it is the voter, unless it is the only
        # one, and so more likely a column of labels such as `sentiment`.
        self._in_data = Replacer({name: new for name, new in words.items() if is_unmistakable(name)})
        in_notes = Replacer({name: new for name, new in words.items() if len(name) >= _SHORTEST_WORD})
        self._in_notes = in_notes if len(self.of) > 1 else self._in_data

    def in_rows(self, dataset: Dataset, voters_columns: Collection[str]) -> Dataset:
        texts = [name for name in dataset.column_names if is_text(column_type(dataset, name))]
        changed = [column for name in texts if name not in voters_columns and (column := self._in_texts(dataset, name))]
        if votes := read_votes(dataset):
            names = tuple(self.of.get(name, name) for name in votes.voter_names)
            changed.append(votes_column(replace(votes, voter_names=names), class_names(dataset, CANDIDATES) or []))
        new_names = {name: self.of[name] for name in voters_columns if name in self.of}
        return with_columns(dataset, *changed).rename_columns(new_names)

    def in_provenance(self, provenance: Provenance, left_out: Collection[str]) -> dict[str, Any]:
        """`left_out` are columns that the data no longer has."""

        def replaced(value: Any, key: str) -> Any:
            if isinstance(value, dict):
                return {self._in_data(name): replaced(each, name) for name, each in value.items()}
            if isinstance(value, list):
                kept = [each for each in value if not (key.endswith("columns") and each in left_out)]
                return [replaced(each, "column") for each in kept]
            if not isinstance(value, str) or value in self._classes or key == "encoder":
                return value
            if key == "column" and value in self.of:
                return self.of[value]
            return self._in_notes(value) if key == "name" else self._in_data(value)

        return {step: replaced(facts, step) for step, facts in steps_of(provenance).items()}

    def in_card(self, card: Card) -> Card:
        """In the user's own words, and in the sections that are not written anew at each push."""

        def replaced(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: each if key == "configs" else replaced(each) for key, each in value.items()}
            if isinstance(value, list):
                return list(map(replaced, value))
            return self._in_notes(value) if isinstance(value, str) else value

        text, end = "", 0
        for section in SECTION.finditer(card.text):
            text += self._in_notes(card.text[end : section.start()]) + self._in_data(section[0])
            end = section.end()
        return Card(replaced(card.header), text + self._in_notes(card.text[end:]))

    def _in_texts(self, dataset: Dataset, name: str) -> Dataset | None:
        column = arrow_column(dataset, name)
        if not (rows := np.flatnonzero(mentions(column, self._in_data.names))).size:
            return None
        texts = column.to_pylist()
        for row in rows:
            texts[row] = self._in_data(texts[row])
        return one_column(name, pa.array(texts, column.type), dataset.info.features[name])
