"""Each folder of `exports` is a made-up file in a layout that people really have, with the sets that it holds."""

import csv
import json
from pathlib import Path

import pytest

import hf_clsp
from tests.support.data import named_sets

CASES = sorted(Path(__file__).parent.glob("exports/*/"))
# Rare or ambiguous layouts, with the cause that their message must name.
REFUSED = {
    "cvat_tags_xml": "known format",
    "headerless_votes": "header",
    "llm_refusal_as_class": "looks like a sentence",
    "one_line_in_other_encoding": "wrong encoding",
    "survey_row_per_rater": "Swap rows and columns",
    "name_with_comma": "part of a name",
    "snorkel_negative_votes": "outside the 4 classes",
    "stray_note_in_last_row": "far outside the table",
    "utf16_without_mark": "--encoding",
}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_the_sets_are_right_or_the_cause_is_named(case, cli):
    expected = json.loads((case / "expected.json").read_text())
    arguments = [case / word if (case / word).is_file() else word for word in expected["arguments"]]
    if case.name in REFUSED:
        assert expected["may_refuse"]
        assert REFUSED[case.name] in cli.fails("build", *arguments, "--out", "out")
        return
    cli("build", *arguments, "--out", "out")
    data = hf_clsp.load("out")
    assert list(map(sorted, named_sets(data["train"]))) == list(map(sorted, expected["sets"]))
    if "votes_per_row" in expected:
        assert list(map(len, data["train"]["candidate_votes"])) == expected["votes_per_row"]
    if "exported" in expected:
        hf_clsp.export(data, "back.csv")
        rows = list(csv.DictReader(Path("back.csv").read_text(encoding="utf-8-sig").splitlines()))
        assert {name: [row[name] for row in rows] for name in expected["exported"]} == expected["exported"]
