import numpy as np
import pytest
from datasets import ClassLabel, Dataset, List

import hf_clsp
from hf_clsp import InputError, carry_answers
from tests.support.data import CLASSES, TESTS, image_bytes, image_dataset, pictures, typed_dataset
from tests.support.sheets import answer, lines_of, named

OLD = list(range(100))
CHANGES = {
    "on top": [*range(100, 110), *OLD],
    "shuffled": np.random.default_rng(0).permutation(110).tolist(),
    "and removed": np.random.default_rng(0).permutation(range(8, 110)).tolist(),
}
CONTENTS = {
    "text": lambda items: {"text": [f"a note on item {item}" for item in items]},
    "id": lambda items: {"id": [f"T-{item}" for item in items]},
    "numbers": lambda items: {"mass": [item / 7 for item in items], "legs": [item % 3 for item in items]},
    "embedding": lambda items: {"embedding": [[item, 1.0] for item in items]},
    "renumbered": lambda items: {"id": list(range(len(items)))} | CONTENTS["text"](items),
}


def table(items, *contents, classes=CLASSES, **columns):
    """Item i is of class i % 4, and every set is the same."""
    for content in contents or ["text"]:
        columns = CONTENTS[content](items) | columns
    data = Dataset.from_dict(columns | {"candidates": [[0, 1]] * len(items)})
    return data.cast_column("candidates", List(ClassLabel(names=classes)))


def audit(data, items=OLD, rows=40, file="sheet.csv", **options):
    """Draw and fill in a sheet, and return the items in it."""
    hf_clsp.draw_audit(data, file, rows=rows, overwrite=True, **options)
    return [items[row] for row in answer(file, [CLASSES[item % 4] for item in items])]


def answers_for(items, answered):
    return [CLASSES[item % 4] if item in answered else None for item in items]


@pytest.mark.parametrize("content", CONTENTS)
def test_answers_follow_their_rows_from_a_folder_and_from_a_sheet(content, capsys):
    answered = audit(old := table(OLD, content))
    for change, items in CHANGES.items():
        carried = carry_answers(new := table(items, content), hf_clsp.read_audit(old, "sheet.csv"))
        assert "covers the old rows only. 10 of" in capsys.readouterr().err
        read = hf_clsp.read_audit(new, "sheet.csv")
        assert named(carried) == named(carried, "label") == named(read) == answers_for(items, answered)
        assert carried["audit_drawn"][:] == [item in answered if item < 100 else None for item in items]
        unknown = {item for item, mark in zip(items, read["audit_drawn"], strict=True) if mark is None}
        assert set(range(100, 110)) <= unknown
        assert len(unknown) <= {"on top": 10, "shuffled": 20, "and removed": 30}[change]


def test_pictures_are_known_by_their_bytes():
    files = image_bytes(pictures(12))
    old, new = (image_dataset(each).remove_columns("label") for each in (files[:8], files[::-1]))
    old, new = (data.add_column("candidates", [CLASSES] * len(data)) for data in (old, new))
    answered = audit(old, rows=5)
    assert named(hf_clsp.read_audit(new, "sheet.csv")) == answers_for(range(11, -1, -1), answered)


def test_rows_with_equal_content_each_keep_their_own_answer():
    texts = [f"a note on item {item // 2}" for item in OLD]
    answered = audit(old := table(OLD, text=texts))
    new = table([100, *OLD], text=["a note that is new", *texts])
    assert named(carry_answers(new, hf_clsp.read_audit(old, "sheet.csv"))) == answers_for([100, *OLD], answered)
    assert named(hf_clsp.read_audit(new, "sheet.csv")) == answers_for([100, *OLD], answered)


def test_an_edited_row_keeps_its_answer_by_its_id_but_other_data_with_the_same_ids_gets_none(capsys):
    answered = audit(old := table(OLD, "text", "id"))
    audited, texts = hf_clsp.read_audit(old, "sheet.csv"), old["text"][:]
    texts[answered[0]] = "a corrected note"
    edited, other = table(OLD, "id", text=texts), table(OLD, "id", text=[f"some other note {item}" for item in OLD])
    assert named(carry_answers(edited, audited)) == named(hf_clsp.read_audit(edited, "sheet.csv")) == named(audited)
    assert capsys.readouterr().err.count(f"Check that they still fit: rows {answered[0]}.") == 2
    with pytest.raises(InputError, match="only 0 of its 40 rows are in this data"):
        hf_clsp.read_audit(other, "sheet.csv")
    with pytest.raises(InputError, match="--trust-ids"):
        carry_answers(other, audited)
    assert named(carry_answers(other, audited, trust_ids=True)) == named(audited)


def test_rows_with_nothing_but_sets_may_only_be_added_at_the_end():
    sets = [[item % 4, (item // 3) % 4] for item in range(110)]
    whole = typed_dataset(np.ones((110, 1)), [sorted(set(each)) for each in sets]).remove_columns("embedding")
    answered = audit(whole.select(OLD))
    assert named(hf_clsp.read_audit(whole, "sheet.csv")) == answers_for(range(110), answered)
    with pytest.raises(InputError, match="Rows without an id or content"):
        hf_clsp.read_audit(whole.select(range(1, 110)), "sheet.csv")


def test_answers_go_by_the_names_of_classes():
    answered = audit(old := table(OLD))
    audited = hf_clsp.read_audit(old, "sheet.csv")
    assert named(carry_answers(table(OLD, classes=["ant", *CLASSES[::-1]]), audited)) == answers_for(OLD, answered)
    with pytest.raises(InputError, match="name a class that this data lacks: 'fish'"):
        carry_answers(table(OLD, classes=CLASSES[:3]), audited)


def test_deleted_lines_count_as_blank_as_long_as_their_rows_can_be_found():
    hf_clsp.draw_audit(table(OLD), "sheet.csv", rows=40)
    rows = answer("sheet.csv", answers_for(OLD, OLD), lambda lines: lines[2:])
    read = hf_clsp.read_audit(table(CHANGES["on top"]), "sheet.csv")
    assert read["audit_drawn"][10:] == [row in rows for row in OLD]
    with pytest.raises(InputError, match="Put the deleted lines back"):
        hf_clsp.read_audit(table(CHANGES["shuffled"]), "sheet.csv")


def test_a_later_audit_asks_only_for_the_new_rows_share_and_then_covers_all():
    answered, items = audit(old := table(OLD)), list(range(150))
    carried = carry_answers(table(items), hf_clsp.read_audit(old, "sheet.csv"))
    facts = hf_clsp.draw_audit(carried, "more.csv")
    asked = [int(line["row"]) for line in lines_of("more.csv") if not line["label"]]
    assert (facts["uncovered_rows"], facts["rows_to_label"]) == (50, len(asked))
    assert len(asked) in (19, 20)
    assert min(asked) >= 100
    answer("more.csv", answers_for(items, items))
    extended = hf_clsp.read_audit(carried, "more.csv")
    assert extended["audit_drawn"][:] == [item in answered + asked for item in items]


def test_two_audits_of_different_rows_are_not_pooled_and_lose_no_answer():
    items = list(range(150))
    early, late = audit(table(OLD)), audit(table(items), items, file="late.csv", seed=1)
    for files in (("sheet.csv", "late.csv"), ("late.csv", "sheet.csv")):
        data = hf_clsp.read_audit(hf_clsp.read_audit(table(items), files[0]), files[1])
        assert named(data) == answers_for(items, early + late)
        assert named(data, "label") == answers_for(items, late)
        assert data["audit_drawn"][:] == [item in late for item in items]


def test_an_audit_of_release_1_is_carried_over():
    stored = TESTS / "stored/v1-sheets"
    new = hf_clsp.load(stored / "tickets.csv")["train"].select(range(23, -1, -1))
    assert (
        named(carry_answers(new, stored / "audited")) == named(hf_clsp.load(stored / "audited")["train"], "label")[::-1]
    )


@pytest.mark.parametrize("item_column", ["question", "task_id"])
def test_with_a_row_per_vote_the_item_is_the_id(item_column):
    def votes(items, workers):
        cells = [(7 * item, worker, CLASSES[(item + (worker == "c")) % 4]) for item in items for worker in workers]
        return hf_clsp.load(
            dict(zip((item_column, "worker", "answer"), map(list, zip(*cells, strict=True)), strict=True)), votes=True
        )["train"]

    answered, items = audit(old := votes(OLD, "ac")), CHANGES["shuffled"]
    assert [int(line[item_column]) for line in lines_of("sheet.csv")] == [7 * item for item in answered]
    carried = carry_answers(votes(items, "abc"), hf_clsp.read_audit(old, "sheet.csv"))
    assert named(carried) == answers_for([item // 7 for item in carried[item_column]], answered)
