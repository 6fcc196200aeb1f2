"""An answer is on its own row, or is reported as not carried."""

import contextlib
import io
import re

import numpy as np
import pandas as pd
import pytest
from datasets import ClassLabel
from hypothesis import given, settings
from hypothesis import strategies as st

import hf_clsp
from hf_clsp import InputError, carry_answers
from tests.support.data import CLASSES
from tests.support.sheets import answer, named

ITEMS, OLD = 60, list(range(40))
RNG = np.random.default_rng(0)
TRUTH = np.array(CLASSES)[RNG.integers(4, size=ITEMS)].tolist()
# No two items have the same first four votes. The fifth comes a week later.
VOTES = np.array(CLASSES)[RNG.permutation(4**4)[:ITEMS, None] * 5 // 4 ** np.arange(5) % 4]
IDS = {
    "lasting ids": lambda items: {"id": [f"T-{item}" for item in items]},
    "ids given anew": lambda items: {"id": list(range(len(items)))},
    "no ids": lambda items: {},
}
CONTENTS = {
    "texts": lambda items: {"text": [f"a note on item {item}" for item in items]},
    "repeated features": lambda items: {"mass": [item % 25 / 7 for item in items], "legs": [4] * len(items)},
    "no content": lambda items: {},
}
LAYOUTS = [(ids, content) for ids in IDS for content in CONTENTS]


def table(items, ids, content, voters=4, votes=VOTES):
    said = {f"annotator_{voter}": votes[items, voter] for voter in range(voters)}
    return pd.DataFrame(IDS[ids](items) | CONTENTS[content](items) | said)


def loaded(*layout, **options):
    return hf_clsp.load(table(*layout, **options), votes=True, classes=CLASSES)["train"]


def as_read(items, layout):
    """A line that is pasted twice with its id is read once."""
    return list(dict.fromkeys(items)) if layout[0] == "lasting ids" else items


def with_answers(data, labels):
    numbers = [CLASSES.index(label) for label in labels]
    return data.add_column("checked_label", numbers, feature=ClassLabel(names=CLASSES))


@pytest.fixture(scope="module")
def reviewed(tmp_path_factory):
    """For each layout, the old data with every answer, and a sheet with half of them and their items."""
    folder, made = tmp_path_factory.mktemp("sheets"), {}
    for number, layout in enumerate(LAYOUTS):
        hf_clsp.draw_audit(old := loaded(OLD, *layout), sheet := folder / f"{number}.csv", rows=20)
        made[layout] = with_answers(old, TRUTH[:40]), sheet, answer(sheet, TRUTH)
    return made


@st.composite
def changed_items(draw):
    items = list(OLD)
    for change in draw(st.lists(st.sampled_from(["shuffle", "repeat", "remove", "add"]), max_size=6)):
        place = draw(st.integers(0, len(items) - 1))
        if change == "shuffle":
            items[place:] = draw(st.permutations(items[place:]))
        elif change == "remove":
            del items[place : place + draw(st.integers(1, 4))]
        else:
            items.insert(place, draw(st.sampled_from(items if change == "repeat" else range(40, ITEMS))))
    return items


@pytest.mark.parametrize("layout", LAYOUTS, ids=", ".join)
@settings(max_examples=15)
@given(items=changed_items(), voters=st.sampled_from([4, 5]))
def test_an_answer_is_on_its_own_row_or_is_reported_as_not_carried(reviewed, layout, items, voters):
    (old, sheet, drawn), new = reviewed[layout], loaded(items, *layout, voters)
    items = as_read(items, layout)
    must_carry = layout[0] == "lasting ids" or (layout[1] != "no content" and len(set(items)) == len(items))
    for take, earlier, answered in ((carry_answers, old, OLD), (hf_clsp.read_audit, sheet, drawn)):
        try:
            with contextlib.redirect_stderr(said := io.StringIO()):
                labels = named(take(new, earlier))
        except InputError:
            assert not must_carry
            continue
        placed = [item for item, label in zip(items, labels, strict=True) if label]
        assert [label for label in labels if label] == [TRUTH[item] for item in placed]
        lost = [
            row for rows in re.findall(r"Not carried over: .* rows (.*)\.", said.getvalue()) for row in rows.split(", ")
        ]
        assert sorted(placed + list(map(int, lost))) == sorted(answered)
        assert not (must_carry and set(map(int, lost)) & set(items))


@pytest.mark.parametrize(
    "layout", [*(("lasting ids", content) for content in CONTENTS), ("no ids", "repeated features")]
)
def test_a_shuffled_table_with_a_line_pasted_twice_keeps_every_answer(cli, layout):
    table(OLD, *layout).to_csv("old.csv", index=False)
    cli("review", "old.csv", "--rows", 20, "--out", "sheet.csv")
    answered = answer("sheet.csv", TRUTH)
    cli("review", "old.csv", "--read", "sheet.csv", "--out", "old")
    items = np.random.default_rng(1).permutation([*OLD, answered[0]]).tolist()
    table(items, *layout).to_csv("new.csv", index=False)
    cli("carry" if layout[1] == "texts" else "resolve", "new.csv", "--answers", "old", "--out", "new")
    items = as_read(items, layout)
    expected = [
        TRUTH[item] if item in answered and items.index(item) == row else None for row, item in enumerate(items)
    ]
    assert named(hf_clsp.load("new")["train"]) == expected


def test_rows_that_are_equal_in_every_column_keep_their_answers_only_while_nothing_moves(capsys):
    lines = [*OLD, 0]
    old = with_answers(loaded(lines, "no ids", "texts"), labels := ["cat", *TRUTH[1:40], "dog"])
    assert named(carry_answers(loaded([50, *lines], "no ids", "texts"), old)) == [None, *labels]
    assert named(carry_answers(loaded(lines[::-1], "no ids", "texts"), old)) == [None, *labels[39:0:-1], None]
    assert re.search("Not carried over: 2 answers, since their rows cannot be told .* 0, 40", capsys.readouterr().err)


@pytest.mark.parametrize("id_column", ["id", "item"])
@pytest.mark.parametrize("is_sorted", [False, True])
def test_another_batch_with_the_same_ids_is_refused_even_if_its_votes_look_alike(id_column, is_sorted):
    def batch(seed):
        rng = np.random.default_rng(seed)
        is_rare = np.arange(200) < 100 if is_sorted else rng.random(200) < 0.1
        votes = np.where(is_rare[:, None] ^ (rng.random((200, 3)) < 0.05), "dog", "cat")
        columns = {id_column: range(200)} | {f"annotator_{voter}": votes[:, voter] for voter in range(3)}
        return hf_clsp.load(pd.DataFrame(columns), classes=CLASSES)["train"]

    hf_clsp.draw_audit(old := batch(0), "sheet.csv", rows=60)
    answer("sheet.csv", ["cat"] * 200)
    audited = hf_clsp.read_audit(old, "sheet.csv")
    assert named(carry_answers(old.select(range(199, -1, -1)), audited)) == named(audited)[::-1]
    with pytest.raises(InputError, match="another batch"):
        carry_answers(batch(1), audited)
    with pytest.raises(InputError, match="drawn from other rows"):
        hf_clsp.read_audit(batch(1), "sheet.csv")


def test_another_batch_is_refused_though_it_repeats_a_text():
    old = with_answers(loaded(OLD, "ids given anew", "texts"), TRUTH[:40])
    with pytest.raises(InputError, match="another batch"):
        carry_answers(loaded([*range(40, ITEMS), 3], "ids given anew", "texts"), old)


def test_ids_alone_outlast_other_names_for_the_voters():
    old = with_answers(loaded(OLD, "lasting ids", "no content"), TRUTH[:40])
    renamed = table(OLD, "lasting ids", "no content").rename(columns=lambda name: name.replace("annotator", "rater"))
    assert named(carry_answers(hf_clsp.load(renamed)["train"], old)) == TRUTH[:40]


@pytest.mark.parametrize("ids", ["lasting ids", "ids given anew"])
def test_an_id_alone_outlasts_a_corrected_vote_unless_it_only_counts_the_rows(ids):
    items, votes, labels = OLD[::2], VOTES.copy(), TRUTH[:40:2]
    votes[8] = "cat"
    old, new = with_answers(loaded(items, ids, "no content"), labels), loaded(items, ids, "no content", votes=votes)
    assert named(carry_answers(new, old)) == [*labels[:4], labels[4] if ids == "lasting ids" else None, *labels[5:]]
    assert named(carry_answers(new, old, trust_ids=True)) == labels


def test_rows_that_a_user_adds_as_not_drawn_are_not_covered(reviewed):
    audited = hf_clsp.read_audit(loaded(OLD, "no ids", "texts"), reviewed["no ids", "texts"][1])
    assert hf_clsp.draw_audit(audited)["uncovered_rows"] == 0
    grown = audited.select([*OLD, audited["audit_drawn"][:].index(False)])
    assert hf_clsp.draw_audit(grown)["uncovered_rows"] == 21
