"""The code in each line of a sheet. It names the line's row, the draw, and the data that the draw was from."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np

from hf_clsp.answers.row_keys import KEY_MASK, Content, RowKeys
from hf_clsp.plumbing.digests import digest

# The column of a review's codes. An audit's stand in `audit_draw`.
REVIEW_CODE = "review_code"
_SHORT = np.uint64(2**32 - 1)
_CODE = re.compile(
    r"(?P<purpose>[sr])(?P<seed>\d{1,10})-n(?P<size>\d{1,10})-(?P<kind>[tecn])(?P<num_rows>\d{1,12})-"
    r"(?P<all_rows>[0-9a-f]{12})(?P<drawn_rows>[0-9a-f]{8})-(?P<row>\d{1,12})-"
    r"(?P<id>[0-9a-f]{12})(?P<content>[0-9a-f]{12})(?P<set>[0-9a-f]{4})(?P<bucket>[0-9a-f]{8})[0-9a-f]{6}"
)


@dataclass(frozen=True)
class SheetCode:
    """What all lines of one sheet share."""

    is_audit: bool
    seed: int
    size: int
    kind: Content
    num_rows: int
    # Sums of the rows' keys, which no order changes.
    all_rows: int
    drawn_rows: int

    def first_of_old_rows(self, keys: RowKeys) -> int | None:
        """Where the rows that the draw was from begin, if they all still stand together."""
        totals = np.cumsum(np.append(np.uint64(0), keys.identities))
        sums = (totals[self.num_rows :] - totals[: max(len(totals) - self.num_rows, 0)]) & KEY_MASK
        return next(iter(np.flatnonzero(sums == self.all_rows).tolist()), None)

    def drew(self, rows: np.ndarray, keys: RowKeys) -> bool:
        return int(keys.identities[rows].sum() & _SHORT) == self.drawn_rows


@dataclass(frozen=True)
class LineCode:
    sheet: SheetCode
    row: int
    id: int
    content: int
    set: int
    # The data's rows are dealt into as many buckets as the sheet has lines. This is the sum of one bucket's keys.
    bucket: int

    @classmethod
    def parse(cls, text: str) -> Self | None:
        """None unless hf_clsp wrote exactly this."""
        if not (found := _CODE.fullmatch(text := text.strip().lower())):
            return None
        seed, size, num_rows, row = (int(found[name]) for name in ("seed", "size", "num_rows", "row"))
        sums = (int(found[name], 16) for name in ("all_rows", "drawn_rows"))
        sheet = SheetCode(found["purpose"] == "s", seed, size, Content(found["kind"]), num_rows, *sums)
        code = cls(sheet, row, *(int(found[name], 16) for name in ("id", "content", "set", "bucket")))
        return code if str(code) == text else None

    def __str__(self) -> str:
        sheet = self.sheet
        text = (
            f"{'s' if sheet.is_audit else 'r'}{sheet.seed}-n{sheet.size}-{sheet.kind}{sheet.num_rows}-"
            f"{sheet.all_rows:012x}{sheet.drawn_rows:08x}-{self.row}-"
            f"{self.id:012x}{self.content:012x}{self.set:04x}{self.bucket:08x}"
        )
        return text + digest(text)[:6]


def line_codes(rows: np.ndarray, keys: RowKeys, seed: int, *, is_audit: bool) -> list[LineCode]:
    identities = keys.identities
    sums = int(identities.sum() & KEY_MASK), int(identities[rows].sum() & _SHORT)
    sheet = SheetCode(is_audit, seed, len(rows), keys.kind, len(keys), *sums)
    buckets = _bucket_sums(identities, len(rows))[np.argsort(np.argsort(rows))]
    parts = (rows, keys.ids[rows], keys.contents[rows], keys.sets[rows], buckets)
    return [LineCode(sheet, *values) for values in zip(*(part.tolist() for part in parts), strict=True)]


def keys_of_lines(codes: list[LineCode]) -> RowKeys:
    ids, contents, sets = np.array([(code.id, code.content, code.set) for code in codes], dtype=np.uint64).T
    return RowKeys(codes[0].sheet.kind, ids, contents, sets)


def surely_old_rows(codes: list[LineCode], keys: RowKeys) -> np.ndarray:
    """Which rows were in the data when a sheet was drawn, from all its lines in the order of their rows.

    A bucket with its old sum has no new row. One whose sum grew by the key of one of its rows has that new row alone.
    In any other bucket, every row may be new.
    """
    identities = keys.identities
    growth = (_bucket_sums(identities, len(codes)) - np.array([code.bucket for code in codes], np.uint64)) & _SHORT
    buckets = _buckets(identities, len(codes))
    is_new = (identities & _SHORT) == growth[buckets]
    is_explained = growth == 0
    is_explained[buckets[is_new]] = True
    return is_explained[buckets] & ~is_new


def _buckets(identities: np.ndarray, count: int) -> np.ndarray:
    return ((identities >> np.uint64(16)) % np.uint64(count)).astype(np.int64)


def _bucket_sums(identities: np.ndarray, count: int) -> np.ndarray:
    sums = np.zeros(count, dtype=np.uint64)
    np.add.at(sums, _buckets(identities, count), identities)
    return sums & _SHORT
