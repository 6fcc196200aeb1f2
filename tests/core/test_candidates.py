import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from hf_clsp.core.candidates import CandidateSets
from tests.support.data import as_lists

lists = st.lists(st.lists(st.integers(0, 6), max_size=9), min_size=1, max_size=12)


def from_lists(rows):
    return CandidateSets.from_arrow(pa.array(rows, pa.list_(pa.int64())), 7)


@given(lists)
def test_sets_are_sorted_and_free_of_repeats(rows):
    sets = from_lists(rows)
    assert as_lists(sets) == [sorted(set(row)) for row in rows]
    assert as_lists(CandidateSets.from_mask(sets.to_mask())) == as_lists(sets)


@given(lists, st.data())
def test_take_and_holds_agree_with_python(rows, data):
    chosen = data.draw(st.lists(st.integers(0, len(rows) - 1), min_size=1))
    labels = data.draw(st.lists(st.integers(-1, 6), min_size=len(rows), max_size=len(rows)))
    sets = from_lists(rows)
    assert as_lists(sets.take(np.array(chosen))) == [sorted(set(rows[row])) for row in chosen]
    assert sets.holds(np.array(labels)).tolist() == [label in row for label, row in zip(labels, rows, strict=True)]


def test_sliced_and_chunked_arrow_is_read_as_it_appears():
    column = pa.chunked_array([pa.array([[0], [1, 2], None]).slice(1), pa.array([[3, 3]])])
    assert as_lists(CandidateSets.from_arrow(column, 4)) == [[1, 2], [], [3]]


@given(lists, st.integers(1, 30))
def test_parts_hold_every_row_and_entry_once(rows, size):
    sets = from_lists(rows)
    parts = list(sets.parts(size))
    assert [each for _, _, part in parts for each in as_lists(part)] == as_lists(sets)
    for where, entries, part in parts:
        assert as_lists(part) == as_lists(sets)[where]
        assert part.values.tolist() == sets.values[entries].tolist()
