"""The code in each line of a sheet. It names the line's row, the draw, and the data that the draw was from."""

import re
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

import numpy as np

from hf_clsp.answers.row_keys import Block, Content, DataKeys, Known, RowKeys
from hf_clsp.core.digests import digest

# The column of a review's codes. An audit's stand in `audit_draw`.
REVIEW_CODE = "review_code"
_SHORT = np.uint64(2**32 - 1)
_CODE = re.compile(
    r"(?P<purpose>[src])(?P<seed>\d{1,10})-n(?P<size>\d{1,10})-(?P<kind>[tecn])(?P<num_rows>\d{1,12})-"
    r"(?P<total>[0-9a-f]{12})(?P<drawn_rows>[0-9a-f]{8})-(?P<row>\d{1,12})-"
    r"(?P<id>[0-9a-f]{12})(?P<content>[0-9a-f]{12})(?P<set>[0-9a-f]{4})(?P<bucket>[0-9a-f]{8})"
    # Release 2 did not write this part.
    r"(-(?P<order>[0-9a-f]{6})(?P<known>[012])(?P<votes>[0-9a-f]{16}))?[0-9a-f]{6}"
)


class Purpose(StrEnum):
    AUDIT = "s"
    REVIEW = "r"
    # Its answers settle the rows in which others differ.
    CONFLICTS = "c"


@dataclass(frozen=True)
class SheetCode:
    """What all lines of one sheet share."""

    purpose: Purpose
    seed: int
    size: int
    kind: Content
    # All rows that the draw was from, and the sum of the drawn rows' keys.
    block: Block
    drawn_rows: int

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
    known: int
    votes: int

    @classmethod
    def parse(cls, text: str) -> Self | None:
        """None unless hf_clsp wrote exactly this."""
        if not (found := _CODE.fullmatch(text := text.strip().lower())):
            return None
        seed, size, num_rows, row = (int(found[name]) for name in ("seed", "size", "num_rows", "row"))
        block = Block(num_rows, int(found["total"], 16), int(found["order"], 16) if found["order"] else None)
        drawn_rows = int(found["drawn_rows"], 16)
        sheet = SheetCode(Purpose(found["purpose"]), seed, size, Content(found["kind"]), block, drawn_rows)
        keys = (int(found[name] or "0", 16) for name in ("id", "content", "set", "bucket", "known", "votes"))
        return code if str(code := cls(sheet, row, *keys)) == text else None

    def __str__(self) -> str:
        sheet, block = self.sheet, self.sheet.block
        text = (
            f"{sheet.purpose}{sheet.seed}-n{sheet.size}-{sheet.kind}{block.size}-"
            f"{block.total:012x}{sheet.drawn_rows:08x}-{self.row}-"
            f"{self.id:012x}{self.content:012x}{self.set:04x}{self.bucket:08x}"
        )
        text += "" if block.order is None else f"-{block.order:06x}{self.known}{self.votes:016x}"
        return text + digest(text)[:6]


def line_codes(rows: np.ndarray, keys: DataKeys, seed: int, purpose: Purpose) -> list[LineCode]:
    identities = keys.identities
    sheet = SheetCode(purpose, seed, len(rows), keys.kind, Block.of(keys), int(identities[rows].sum() & _SHORT))
    buckets = _bucket_sums(identities, len(rows))[np.argsort(np.argsort(rows))]
    parts = (rows, keys.ids[rows], keys.contents[rows], keys.sets[rows], buckets, keys.known[rows], keys.votes[rows])
    return [LineCode(sheet, *values) for values in zip(*(part.tolist() for part in parts), strict=True)]


def keys_of_lines(codes: list[LineCode], new: DataKeys) -> RowKeys:
    parts = [(code.id, code.content, code.set, code.votes, code.known) for code in codes]
    ids, contents, sets, votes, known = np.array(parts, dtype=np.uint64).T
    if codes[0].sheet.block.order is not None:
        return RowKeys(ids, contents, sets, votes, known)
    # What the lines do not say of their own data, the new data has to.
    by_nothing = np.isin(contents, new.contents[new.known == Known.BY_NOTHING])
    return RowKeys(ids, contents, sets, None, np.where(by_nothing, Known.BY_NOTHING, new.known.min()))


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
