"""Find earlier rows in data whose rows were added, removed, reordered or edited since."""

from dataclasses import dataclass

import numpy as np

from hf_clsp.answers.row_keys import Content, RowKeys

GONE = -1


@dataclass(frozen=True, eq=False)
class Match:
    """Arrays with a place for each earlier row."""

    # Where the row is now, or `GONE`.
    rows: np.ndarray
    # Whether it was found by its id, and has other content.
    is_edited: np.ndarray

    @property
    def found(self) -> np.ndarray:
        return self.rows != GONE


def match_rows(old: RowKeys, positions: np.ndarray, new: RowKeys, *, trust_ids: bool = False) -> Match:
    """By id and content; then by content alone; then by id alone, if the other rows show that ids last.

    No row is taken twice. Rows with equal content are told apart by `positions`, where the earlier rows are expected,
    if all are there; or else by their sets, and then by their order.
    """
    by_id = np.full(len(old), GONE)
    _pair(by_id, old.ids > 0, [old.ids], [new.ids])
    has_id = by_id != GONE
    agrees = has_id & (old.contents == new.contents[by_id])
    if trust_ids:
        return Match(by_id, has_id & ~agrees)
    # Where rows have no content, only their sets can show that an id means the same row in both.
    witnesses = has_id & (old.sets == new.sets[by_id]) if old.kind == Content.NONE else agrees
    ids_last = 2 * witnesses.sum() >= has_id.sum() > 0
    rows = np.where(agrees & (ids_last or old.kind != Content.NONE), by_id, GONE)

    eligible = old.contents > 0
    if ids_last:
        contents, counts = np.unique(new.contents, return_counts=True)
        eligible &= np.isin(old.contents, contents[counts == 1])
    has_not_moved = positions.max() < len(new) and np.array_equal(old.contents, new.contents[positions])
    if has_not_moved:
        _pair(rows, eligible, [positions.astype(np.uint64)], [np.arange(len(new), dtype=np.uint64)])
    _pair(rows, eligible, [old.contents, old.sets], [new.contents, new.sets])
    _pair(rows, eligible, [old.contents], [new.contents])

    was_renumbered = np.any(has_id & (rows != GONE) & (rows != by_id))
    is_edited = has_id & (rows == GONE) & ~np.isin(by_id, rows) & (ids_last and not was_renumbered)
    return Match(np.where(is_edited, by_id, rows), is_edited)


def _pair(rows: np.ndarray, eligible: np.ndarray, ours: list[np.ndarray], theirs: list[np.ndarray]) -> None:
    """Fill in `rows`: the n-th unmatched earlier row with some keys gets the n-th free row with the same."""
    waiting, is_free = np.flatnonzero(eligible & (rows == GONE)), np.ones(len(theirs[0]), dtype=bool)
    is_free[rows[rows != GONE]] = False
    if not len(waiting) or not len(free := np.flatnonzero(is_free)):
        return
    wanted, offered = _joined(ours)[waiting], _joined(theirs)[free]
    wanted_order, offered_order = np.argsort(wanted, kind="stable"), np.argsort(offered, kind="stable")
    wanted, offered = wanted[wanted_order], offered[offered_order]
    places = np.searchsorted(offered, wanted) + np.arange(len(wanted)) - np.searchsorted(wanted, wanted)
    fits = places < np.searchsorted(offered, wanted, side="right")
    rows[waiting[wanted_order[fits]]] = free[offered_order[places[fits]]]


def _joined(parts: list[np.ndarray]) -> np.ndarray:
    keys = parts[0]
    for part in parts[1:]:
        keys = keys * np.uint64(0x9E3779B97F4A7C15) + part
    return keys
