"""What the results of `prune` and `resolve` share: a pandas frame, and a short view in a notebook."""

from html import escape

import pandas as pd
from datasets import Dataset

from hf_clsp.core.columns import CANDIDATE_VOTES, RESOLVED_BELIEFS, TRAIN
from hf_clsp.core.errors import InputError, listing
from hf_clsp.dataset.tables import Splits, arrow_column
from hf_clsp.exporting.rows import for_reading, plain_rows, readable_columns
from hf_clsp.publishing.push import Pushable
from hf_clsp.resolving.given_labels import doubtful_rows

_ROWS_IN_VIEW, _COLUMNS_IN_VIEW, _CHARACTERS_IN_VIEW = 5, 12, 80


class Result(Pushable):
    _splits: Splits

    def to_pandas(self, split: str = TRAIN) -> pd.DataFrame:
        """One split's rows, with class names in place of numbers. Embeddings and pictures stay in `dataset`."""
        if split not in self._splits:
            raise InputError(f"There is no split {split!r}. Give one of {listing(self._splits)}.")
        return _frame(for_reading(self._splits)[split])

    def _repr_html_(self) -> str:
        train = for_reading(self._splits)[TRAIN]
        rows = (doubtful_rows(self._splits).get(TRAIN) or range(len(train)))[:_ROWS_IN_VIEW]
        first = _frame(train.select(rows, keep_in_memory=True)).set_axis(rows)
        first = first.drop(columns=[CANDIDATE_VOTES, RESOLVED_BELIEFS], errors="ignore")
        table = first.map(lambda value: str(value)[:_CHARACTERS_IN_VIEW]).to_html(max_cols=_COLUMNS_IN_VIEW)
        return f"<pre>{escape(repr(self))}</pre>{table}"


def _frame(rows: Dataset) -> pd.DataFrame:
    columns = readable_columns(rows)
    labelled = [name for name in columns if "ClassLabel(" in repr(rows.info.features[name])]
    named = pd.DataFrame(plain_rows(rows, labelled), columns=labelled)
    return pd.DataFrame(
        {name: named[name] if name in labelled else arrow_column(rows, name).to_pandas() for name in columns}
    )
