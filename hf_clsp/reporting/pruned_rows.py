"""Where a pruning went against the votes, which sets look wrong as a whole, and how each voter fared."""

import numpy as np

from hf_clsp.core.candidates import CandidateSets
from hf_clsp.core.votes import NO_VOTER, Votes
from hf_clsp.core.wording import counted
from hf_clsp.dataset.previews import shorten
from hf_clsp.reporting.report import RowList, Table, Trouble, quoted, ranked_table, share_of, total, worst_first
from hf_clsp.reporting.row_lists import RowLister


def overruled_rows(lister: RowLister, votes: Votes, after: CandidateSets) -> RowList:
    """Those in which a removed label had more votes than any that was kept, the widest lead first."""
    before, cast = lister.sets, _opinions(votes)
    places, is_held = _entries_of(cast, before)
    tally = np.bincount(places[is_held], cast.counts[is_held], minlength=len(before.values))
    is_kept = np.isin(_keys(before), _keys(after), assume_unique=True)
    lead = np.maximum.reduceat(tally, before.offsets[:-1]) - np.maximum.reduceat(tally * is_kept, before.offsets[:-1])
    rows = np.argsort(-lead, kind="stable")[: np.count_nonzero(lead)]
    intro = (
        f"In {counted(rows.size, 'row')}, the label with the most votes was removed. The widest lead comes first."
        if rows.size
        else "None: every row kept a label with the most votes."
    )
    return lister.list_of("Rows where the majority was overruled", intro, rows, {"Kept": lister.labels_in(after)})


def lonely_rows(lister: RowLister, rows: np.ndarray, neighbours: np.ndarray) -> RowList:
    """`rows` share no label with any of their `neighbours`."""

    def commonest(row: int) -> str:
        return shorten(lister.names[np.bincount(lister.sets.take(neighbours[row]).values).argmax()], 50)

    intro = (
        f"In {counted(rows.size, 'row')}, none of the {neighbours.shape[1]} most similar rows has any of the row's "
        "labels. The true label may be outside the set, and pruning cannot add it."
    )
    return lister.list_of("Sets that may lack the true label", intro, rows, {"Similar rows mostly have": commonest})


def doubtful_removals(lister: RowLister, rows: np.ndarray, after: CandidateSets) -> RowList:
    """For data without pictures or texts, whose neighbours would show nothing."""
    intro = "Of all removed labels, those of these rows were the most likely to be true."
    return lister.list_of("The most doubtful removals", intro, rows, {"Kept": lister.labels_in(after)})


def voters_after_pruning(votes: Votes, after: CandidateSets) -> tuple[list[Table], list[Trouble]]:
    cast = _opinions(votes)
    cast = cast.keep(cast.voters != NO_VOTER)
    if not len(cast):
        return [], []
    given, removed = np.bincount(cast.voters), np.bincount(cast.voters, ~_entries_of(cast, after)[1]).astype(int)
    order = worst_first(removed, given)
    order = order[given[order] > 0]
    intro = "Those whose labels were removed most often come first."
    columns = {"Votes": total(given), "Removed": share_of(removed, given)}
    table = ranked_table("Whose labels were removed", intro, ("voter", "voters"), votes.voter_names, order, columns)
    worst = order[0]
    text = (
        f"Voter {quoted(votes.voter_names[worst])} lost most: {removed[worst]:,} of {given[worst]:,} votes were for "
        "a label that was removed."
    )
    return [table], [Trouble(text, "voters")] * bool(removed[worst] and len(order) > 1)


def _opinions(votes: Votes) -> Votes:
    """The votes, with a model's highest score in a row as its one vote."""
    scored = np.flatnonzero(votes.is_score)
    scored = scored[np.lexsort((-votes.scores[scored], votes.voters[scored], votes.rows[scored]))]
    is_first = (np.diff(votes.rows[scored], prepend=-1) != 0) | (np.diff(votes.voters[scored], prepend=-2) != 0)
    counts = ~votes.is_score
    counts[scored[is_first]] = True
    return votes.keep(counts)


def _keys(sets: CandidateSets) -> np.ndarray:
    return sets.rows * sets.num_classes + sets.values


def _entries_of(votes: Votes, sets: CandidateSets) -> tuple[np.ndarray, np.ndarray]:
    """Each vote's entry in the sets, and whether the set holds its label at all."""
    keys, wanted = _keys(sets), votes.rows * sets.num_classes + votes.labels
    places = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    return places, keys[places] == wanted
