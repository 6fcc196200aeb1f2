import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hf_clsp
from hf_clsp import InputError
from tests.support.data import CLASSES, snapshot
from tests.support.sheets import answer, lines_of, named, write_lines

RNG = np.random.default_rng(0)
LABELS = RNG.integers(4, size=210)
TRUTH = [CLASSES[label] for label in LABELS]
VOTES = np.where(RNG.random((210, 3)) < 0.55, LABELS[:, None], RNG.integers(4, size=(210, 3)))
TABLE = pd.DataFrame(
    {"id": [f"T-{row}" for row in range(210)], "embedding": list(2 * np.eye(8)[LABELS] + RNG.normal(size=(210, 8)))}
    | {f"annotator_{voter}": np.array(CLASSES)[VOTES[:, voter]] for voter in range(3)}
)


@pytest.fixture(scope="module")
def resolved():
    return hf_clsp.resolve(TABLE[:200], within_sets=True).dataset


def mistakes(train):
    return np.array(named(train, "resolved_label")) != TRUTH[: len(train)]


def test_rounds_of_review_find_mistakes_and_keep_every_answer(cli, resolved):
    hf_clsp.save(resolved, "data")
    reviewed = []
    for sheet in ("first.csv", "second.tsv"):
        text = cli.text("review", "data", "--rows", 20, "--out", sheet)
        assert text.splitlines()[-1].endswith(f"review data --read {sheet} --out data")
        delimiter = "\t" if sheet.endswith("tsv") else ","
        write_lines(sheet, pd.read_csv(sheet, sep=delimiter).to_dict("records"))
        reviewed += answer(sheet, TRUTH, delimiter=delimiter)
        facts = cli(*shlex.split(text.splitlines()[-1])[1:])
    train = hf_clsp.load("data")["train"]
    assert len(set(reviewed)) == facts["checked_rows"] == 2 * facts["new_answers"] == 40
    assert mistakes(resolved)[reviewed[:20]].mean() > 2 * mistakes(resolved).mean()
    assert named(train) == [name if row in reviewed else None for row, name in enumerate(TRUTH[:200])]
    assert not mistakes(train)[reviewed].any()
    assert not {"label", "audit_drawn"} & set(train.column_names)
    assert (facts["calibrated"], facts["provenance"]["resolving"]["settings"]["within_sets"]) == (False, True)

    before = snapshot("data")
    TABLE[:200].to_parquet("votes.parquet")
    assert "holds 40 answers that the new data lacks" in cli.fails("resolve", "votes.parquet", "--out", "data")
    with pytest.raises(InputError, match="would lose them"):
        hf_clsp.save(resolved, "data")
    assert snapshot("data") == before


def test_python_leaves_no_stale_label_and_takes_blank_and_deleted_lines(resolved):
    facts = hf_clsp.draw_review(resolved, "review.csv", rows=30)
    lines = lines_of("review.csv")
    labels = named(resolved, "resolved_label")
    assert [line["suggestion"] for line in lines] == [labels[int(line["row"])] for line in lines]
    assert facts["overruled"] == sum("majority" in line["why"] for line in lines) > 0
    rows = answer("review.csv", TRUTH, lambda lines: [lines[0] | {"label": ""}, *lines[5:]])
    train = hf_clsp.read_review(resolved, "review.csv")
    assert np.flatnonzero(named(train)).tolist() == sorted(rows[5:])
    assert mistakes(resolved)[rows[5:]].any()
    assert not mistakes(train)[rows[5:]].any()


def test_votes_that_are_not_resolved_can_be_reviewed_to_the_last_row(capsys):
    votes = TABLE[:12].drop(columns="embedding")
    assert hf_clsp.draw_review(votes, "review.csv")["rows_drawn"] == 12
    assert "found from its labels alone" in capsys.readouterr().err
    answer("review.csv", TRUTH)
    reviewed = hf_clsp.read_review(votes, "review.csv")
    assert named(reviewed) == TRUTH[:12]
    assert hf_clsp.draw_review(reviewed, "none.csv")["files"] == []


def test_a_review_cannot_pass_for_an_audit(resolved):
    hf_clsp.draw_review(resolved, "review.csv", rows=5)
    with pytest.raises(InputError, match="Read it with `hf-clsp review"):
        hf_clsp.read_audit(resolved, "review.csv")
    renamed = [
        {name.replace("review_code", "audit_draw"): cell for name, cell in line.items()}
        for line in lines_of("review.csv")
    ]
    with pytest.raises(InputError, match="comes from another command"):
        hf_clsp.read_audit(resolved, write_lines("renamed.csv", renamed))


@pytest.mark.parametrize("file", ["audit.html", "audit.csv"])
def test_an_audit_is_the_same_file_whatever_we_guess(resolved, file):
    hf_clsp.draw_audit(TABLE[:200], Path("raw", file), rows=20)
    hf_clsp.draw_audit(hf_clsp.prune(resolved, coverage=1).dataset, file, rows=20)
    assert Path(file).read_bytes() == Path("raw", file).read_bytes()


def test_an_audit_calibrates_and_next_week_covers_the_old_rows_only(cli, resolved):
    hf_clsp.save(resolved, "old")
    cli("audit", "old", "--rows", 80, "--out", "audit.csv")
    audited = answer("audit.csv", TRUTH)
    facts = cli("audit", "old", "--read", "audit.csv", "--out", "old")
    assert facts["calibrated"]
    assert facts["majority_accuracy"] < facts["accuracy"] < 1

    TABLE[::-1].to_parquet("new.parquet")
    assert cli("carry", "new.parquet", "--answers", "old", "--out", "carried")["uncovered_rows"] == 10
    text = cli.text("resolve", "new.parquet", "--answers", "old", "--min-accuracy", 0.7, "--out", "new")
    assert "The audit covers the old rows only" in text
    assert "The confidence is calibrated in the old rows only" in text
    assert not hf_clsp.resolve(hf_clsp.load("carried")).metrics["calibrated"]
    train = hf_clsp.load("new")["train"]
    assert named(train)[::-1] == [name if row in audited else None for row, name in enumerate(TRUTH)]
    assert sum(train["resolved_accepted"][:10]) == 0
    assert sum(train["resolved_accepted"]) > 150


def test_an_audit_of_every_row_says_how_the_labels_did_without_its_answers(cli, resolved):
    hf_clsp.save(resolved, "data")
    cli("audit", "data", "--rows", 200, "--out", "audit.csv")
    answer("audit.csv", TRUTH)
    text = cli.text("audit", "data", "--read", "audit.csv", "--out", "audited")
    assert "100.0%" not in text
    accuracy = hf_clsp.resolve(hf_clsp.load("audited"), within_sets=True).metrics["accuracy"]
    assert accuracy == pytest.approx(1 - mistakes(resolved).mean())
    assert f"without its own answer: {accuracy:.1%}" in text
