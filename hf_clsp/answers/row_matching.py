"""The one rule for "the same row", by which sheets, carried answers and the check before writing all go.

An earlier row is the new row that alone has its name. The name is its id, if the rest of the data shows that the ids
still mean the same rows; and else its content, with its votes where contents repeat. Order counts only where every row
stands as it did. A row that this leaves in doubt is not found.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtrc

from hf_clsp.answers.row_keys import Block, DataKeys, Known, RowKeys
from hf_clsp.core.errors import listing
from hf_clsp.core.wording import counted
from hf_clsp.runtime.messages import logger

GONE = -1
NAMELESS = "Rows without an id or content cannot be found again once they move or get new votes."
_LUCK = 0.001
_NEIGHBOURS_ASKED, _STRETCH = 8, 20
# Another batch has a few of the same texts, and more of the same common values.
_FEWEST_SHARED, _FEWEST_SHARED_IF_COMMON = 0.1, 0.5
# Says of pairs of an earlier and a new row whether they agree.
_Check = Callable[[RowKeys, np.ndarray, RowKeys, np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Match:
    """Arrays with a place for each earlier row."""

    # Where the row is now, or `GONE`.
    rows: np.ndarray
    # Whether it was found by its id, and has other content.
    is_edited: np.ndarray
    # Whether it was not found, though rows like it are there.
    is_doubtful: np.ndarray

    @property
    def found(self) -> np.ndarray:
        return self.rows != GONE


def match_rows(old: RowKeys, positions: np.ndarray, block: Block, new: DataKeys, *, trust_ids: bool = False) -> Match:
    """`old` are the rows at the rising `positions` of the earlier data, and `block` is all of that data."""
    by_id = _same_id(old, new)
    alike, _, best = old.count_alike(new, np.arange(len(new)))
    if trust_ids:
        rows = by_id
    else:
        by_content = np.where((alike == 1) & (old.known != Known.BY_NOTHING), best, GONE)
        ids_last = _ids_last(old, new, by_id, by_content)
        start = block.start_in(new, in_order=True)
        if start is not None and _stand_as_before(old, new, start + positions, by_id if ids_last else None):
            rows = start + positions
        elif ids_last:
            rows = _by_content(old, new, _by_id(old, new, by_id))
        else:
            rows = _by_content(old, new, None)
            if not _is_same_data(old, new, rows, by_content, shares_ids=(by_id != GONE).any()):
                rows, alike = np.full(len(old), GONE), 0 * alike
    found = rows != GONE
    is_like_some = (by_id != GONE) | ((alike > 0) & (old.contents > 0))
    return Match(rows, found & (old.contents != new.contents[rows]), ~found & is_like_some)


def log_match(match: Match, is_answered: np.ndarray, positions: np.ndarray, origin: str) -> None:
    """Say which answers of `origin` found no row, and which an edited one."""
    reasons = {
        "their rows are gone, or have changed": ~match.found & ~match.is_doubtful,
        "their rows cannot be told from others, as a column of lasting ids would": match.is_doubtful,
    }
    for reason, is_lost in reasons.items():
        if lost := positions[is_lost & is_answered].tolist():
            logger.warning(
                f"Not carried over: {counted(len(lost), 'answer')}, since {reason}. Keep {origin}, which has them in "
                f"rows {listing(lost, most=20)}."
            )
    if edited := sorted(match.rows[match.is_edited & is_answered].tolist()):
        logger.warning(
            f"{len(edited):,} rows have the same id and other content than when they were labelled. Their answers "
            f"follow the id. Check that they still fit: rows {listing(edited, most=20)}."
        )


def _same_id(old: RowKeys, new: DataKeys) -> np.ndarray:
    order = np.argsort(new.ids)
    rows = order[np.minimum(np.searchsorted(new.ids[order], old.ids), len(new) - 1)]
    return np.where((old.ids > 0) & (old.ids == new.ids[rows]), rows, GONE)


def _ids_last(old: RowKeys, new: DataKeys, by_id: np.ndarray, by_content: np.ndarray) -> bool:
    """Another batch may have the same ids, and so may the same rows after they were numbered anew."""
    if not (by_id != GONE).any():
        return False
    if not new.content_tells:
        return _votes_confirm(old, new, by_id)
    has_moved = (by_content != GONE) & (by_content != by_id) & (old.ids > 0) & (new.ids[by_content] > 0)
    has_moved &= (old.known == Known.BY_CONTENT) | old.keeps_votes(np.arange(len(old)), new, by_content)
    if np.any(has_moved & ((by_id != GONE) | new.ids_count_rows)):
        return False
    agrees, chance = _agreement(old, new, by_id, _same_content)
    return bool(agrees.all()) or _beats_chance(agrees, chance)


def _stand_as_before(old: RowKeys, new: DataKeys, rows: np.ndarray, by_id: np.ndarray | None) -> bool:
    """Rows with equal content may have changed places, which only their ids and votes show."""
    is_own = (old.known == Known.BY_CONTENT) | old.keeps_votes(np.arange(len(old)), new, rows)
    if by_id is not None:
        is_own = np.where(by_id == GONE, is_own & (old.ids == 0), by_id == rows)
        is_own &= not new.ids_count_rows or _by_id(old, new, by_id) == by_id
    return bool(np.all(is_own & (old.contents == new.contents[rows])))


def _by_id(old: RowKeys, new: DataKeys, by_id: np.ndarray) -> np.ndarray:
    """An id needs its content or votes on its side. A running number needs more: it may have slipped."""
    same_content, keeps_votes = old.contents == new.contents[by_id], old.keeps_votes(np.arange(len(old)), new, by_id)
    rows = np.where(same_content | keeps_votes, by_id, GONE)
    if new.ids_count_rows:
        check = _same_content if new.content_tells else _vote_check(old, new, by_id)
        agrees, chance = _agreement(old, new, by_id, check)
        for place in np.flatnonzero(~agrees).tolist():
            if 2 * agrees[place : place + _STRETCH].mean() < 1 + chance:
                rows[np.flatnonzero(by_id != GONE)[place] :] = GONE
                break
        backs_id = RowKeys.keeps_votes if new.content_tells else check
        rows[(old.known != Known.BY_CONTENT) & ~backs_id(old, np.arange(len(old)), new, by_id)] = GONE
    return rows


def _by_content(old: RowKeys, new: DataKeys, by_id: np.ndarray | None) -> np.ndarray:
    """Adds to the rows that lasting ids have found. Of a line that was pasted twice, the first is the row."""
    rows = np.full(len(old), GONE) if by_id is None else by_id.copy()
    is_free = ~new.is_copy if old.votes is not None else np.ones(len(new), dtype=bool)
    is_free[rows[rows != GONE]] = False
    alike, fitting, best = old.count_alike(new, np.flatnonzero(is_free))
    is_sure = (rows == GONE) & (old.known != Known.BY_NOTHING)
    is_sure &= (fitting == 1) | ((alike == 1) & (old.known == Known.BY_CONTENT))
    if by_id is not None and not new.ids_count_rows:
        is_sure &= (old.ids == 0) | (new.ids[best] == 0)
    is_sure &= np.bincount(best[is_sure], minlength=len(new))[best] == 1
    return np.where(is_sure, best, rows)


def _is_same_data(old: RowKeys, new: DataKeys, rows: np.ndarray, by_content: np.ndarray, *, shares_ids: bool) -> bool:
    share = np.sum(rows != GONE) / min(len(old), len(new))
    if np.any(old.known == Known.BY_CONTENT):
        return not shares_ids or share >= _FEWEST_SHARED
    return share >= _FEWEST_SHARED_IF_COMMON and (new.content_tells or _votes_confirm(old, new, by_content))


def _same_content(old: RowKeys, rows: np.ndarray, new: RowKeys, new_rows: np.ndarray) -> np.ndarray:
    return old.contents[rows] == new.contents[new_rows]


def _same_set(old: RowKeys, rows: np.ndarray, new: RowKeys, new_rows: np.ndarray) -> np.ndarray:
    return old.sets[rows] == new.sets[new_rows]


def _vote_check(old: RowKeys, new: DataKeys, paired: np.ndarray) -> _Check:
    """The sets speak for votes whose voters have other names now, as they have on the Hub."""
    agrees, chance = _agreement(old, new, paired, RowKeys.keeps_votes)
    return RowKeys.keeps_votes if agrees.all() or _beats_chance(agrees, chance) else _same_set


def _votes_confirm(old: RowKeys, new: DataKeys, paired: np.ndarray) -> bool:
    check = _vote_check(old, new, paired)
    return check is not _same_set or _beats_chance(*_agreement(old, new, paired, check))


def _agreement(old: RowKeys, new: DataKeys, paired: np.ndarray, check: _Check) -> tuple[np.ndarray, float]:
    """Which pairs agree, and how often a row agrees with a neighbour's partner, which is often in sorted data."""
    rows = np.flatnonzero(paired != GONE)
    shifts = range(1, min(len(rows), _NEIGHBOURS_ASKED + 1))
    by_chance = [check(old, rows, new, np.roll(paired[rows], shift)).mean() for shift in shifts]
    return check(old, rows, new, paired[rows]), float(np.mean(by_chance or [1]))


def _beats_chance(agrees: np.ndarray, chance: float) -> bool:
    """At least half of the way from chance to full agreement, and not by luck."""
    return bool(2 * agrees.mean() >= 1 + chance and bdtrc(agrees.sum() - 1, len(agrees), chance) < _LUCK)
