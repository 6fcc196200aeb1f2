"""How the functions that take a person's answers get their data, and give it back."""

from datasets import Dataset, DatasetDict

from hf_clsp.core.columns import CANDIDATES, TRAIN
from hf_clsp.dataset.label_tables import is_resolved
from hf_clsp.dataset.tables import Splits
from hf_clsp.resolving.resolve import resolve_again
from hf_clsp.sources.load import load_splits, read_any
from hf_clsp.sources.options import SourceOptions
from hf_clsp.sources.splits import Data, as_splits, like, require_candidates


def splits_to_answer(data: Dataset | DatasetDict) -> Splits:
    """The splits in the dataset format. Votes and scores are found as `resolve` finds them."""
    if CANDIDATES in as_splits(data)[TRAIN].column_names:
        splits = read_any(data)
    else:
        splits = load_splits(data, SourceOptions.of(any_labels=True))
    require_candidates(splits)
    return splits


def with_fresh_labels(given: Data, splits: Splits) -> Data:
    """The splits in the form that was `given`. Labels that were resolved before the answers came are resolved again."""
    if not is_resolved(splits[TRAIN]):
        return like(given, splits)

    return like(given, resolve_again(splits).splits)
