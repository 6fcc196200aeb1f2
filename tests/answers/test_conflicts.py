import re
import shlex
from pathlib import Path

import pytest

import hf_clsp
from hf_clsp import InputError
from tests.support.data import CLASSES, blobs, named_labels, snapshot
from tests.support.sheets import answer, lines_of, named, write_lines

DATA = blobs(40).remove_columns("label")
ANN = named_labels(blobs(40))
BOB = [CLASSES[(CLASSES.index(name) + 1) % 4] if row < 30 else name for row, name in enumerate(ANN)]


@pytest.fixture(autouse=True)
def _two_colleagues(_isolated):
    hf_clsp.save(DATA, "data")
    for file, labels in (("ann.csv", ANN), ("bob.csv", BOB)):
        hf_clsp.draw_review(DATA, file, rows=40)
        answer(file, labels)


def stored(folder):
    return named(hf_clsp.load(folder)["train"])


def test_every_sheet_that_is_given_is_read(cli):
    lines = lines_of("ann.csv")
    sheets = ("--read", write_lines("one.csv", lines[:15]), "--read", write_lines("two.csv", lines[15:]))
    assert cli("review", "data", *sheets, "--out", "out")["new_answers"] == 40
    assert stored("out") == named(hf_clsp.read_review(DATA, ["one.csv", "two.csv"])) == ANN


def test_all_conflicts_go_into_a_sheet_and_either_side_or_a_third_may_win(cli):
    command = ("review", "data", "--read", "ann.csv", "--read", "bob.csv")
    assert "All conflicts are in conflicts.csv" in cli.fails(*command, "--out", "out")
    assert not Path("out").exists()
    sides = [(line["answer 1 (ann.csv)"], line["answer 2 (bob.csv)"]) for line in lines_of("conflicts.csv")]
    assert sides == list(zip(ANN[:30], BOB, strict=False))
    cli(*command, "--keep-answers", "--out", "first")
    cli(*command, "--replace-answers", "--out", "last")
    assert (stored("first"), stored("last")) == (ANN, BOB)
    assert "not both" in cli.fails(*command, "--keep-answers", "--replace-answers", "--out", "out")

    answer("conflicts.csv", ["fish"] * 29 + [""])
    command += ("--read", "conflicts.csv")
    assert re.search("conflict in 1 row.* are in conflicts-2.csv", cli.fails(*command, "--out", "out"))
    answer("conflicts-2.csv", ["fish"] * 30)
    cli(*command, "--read", "conflicts-2.csv", "--out", "out")
    assert stored("out") == ["fish"] * 30 + ANN[30:]


def test_a_sheet_of_conflicts_settles_an_audit_and_leaves_it_an_audit():
    for file, labels in (("ann.csv", ANN), ("bob.csv", BOB)):
        hf_clsp.draw_audit(DATA, file, rows=20, overwrite=True)
        drawn = answer(file, labels)
    with pytest.raises(InputError, match=r"conflicts\.csv"):
        hf_clsp.read_audit(DATA, ["ann.csv", "bob.csv"])
    answer("conflicts.csv", BOB)
    audited = hf_clsp.read_audit(DATA, ["ann.csv", "bob.csv", "conflicts.csv"])
    assert named(audited) == named_labels(audited) == [name if row in drawn else None for row, name in enumerate(BOB)]
    assert sum(audited["audit_drawn"]) == 20


def test_the_advice_of_resolve_works(cli):
    for name in ("ann", "bob"):
        cli("review", "data", "--read", f"{name}.csv", "--out", name)
    advised = re.search("`hf-clsp (resolve .*?)`", cli.fails("resolve", "ann", "--out", "bob"))[1]
    command = (*shlex.split(advised.replace("SOURCE", "ann")), "--out", "bob")
    message = cli.fails(*command)
    assert re.findall(r"--\w+-answers", message) == ["--keep-answers", "--replace-answers"]
    cli(*command, "--replace-answers")
    assert stored("bob") == BOB
    cli(*command, "--keep-answers")
    assert stored("bob") == ANN
    answer("conflicts.csv", BOB)
    cli(*shlex.split(re.search("`hf-clsp (review .*?)`", message)[1].replace("DIR", "bob")))
    assert stored("bob") == BOB


def test_python_writes_over_no_answer_unless_it_is_told_to():
    ann, bob = (hf_clsp.read_review(DATA, file) for file in ("ann.csv", "bob.csv"))
    before = snapshot(hf_clsp.save(ann, "out"))
    for save in (lambda folder: hf_clsp.save(bob, folder), hf_clsp.resolve(bob).save, hf_clsp.prune(bob).save):
        with pytest.raises(InputError, match="other answers than the new data in 30 rows"):
            save("out")
    with pytest.raises(InputError, match="40 answers that the new data lacks"):
        hf_clsp.save(DATA, "out", replace_answers=True)
    assert snapshot("out") == before
    assert stored(hf_clsp.save(bob, "out", replace_answers=True)) == BOB


@pytest.mark.parametrize("command", ["review", "audit"])
def test_a_sheet_that_is_read_again_is_nothing_new(cli, command):
    cli(command, "data", "--rows", 10, "--out", "sheet.csv")
    answer("sheet.csv", ANN)
    assert cli.text(command, "data", "--read", "sheet.csv", "--out", "out").startswith("Read 10 new answers.")
    for source in ("data", "out"):
        assert cli.text(command, source, "--read", "sheet.csv", "--out", "out").startswith("Nothing new")
