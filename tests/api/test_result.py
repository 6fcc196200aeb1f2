from pathlib import Path

import pandas as pd
import pytest

import hf_clsp
from hf_clsp import InputError
from tests.support.data import named_sets, written

ROWS = [(f"<b>{row}</b>", row % 2 * 9 + row / 10, 1 - row % 2, 1 if row % 2 else row % 3 // 2) for row in range(12)]
FRAME = pd.DataFrame(ROWS, columns=["note", "size", "cat", "dog"])


def test_prune_takes_a_file_a_folder_and_a_frame_as_the_command_does(cli):
    written("pets/train.csv", FRAME.to_csv(index=False))
    cli("prune", "pets", "--k", 3, "--tau", 0.5, "--out", "out")
    expected = named_sets(hf_clsp.load("out")["train"])
    assert expected != named_sets(hf_clsp.load("pets")["train"])
    for source in ("pets/train.csv", Path("pets"), "out", FRAME):
        assert hf_clsp.prune(source, k=3, tau=0.5).to_pandas()["candidates"].tolist() == expected


def test_a_result_as_a_frame_and_in_a_notebook():
    votes = FRAME[["note", "size"]].assign(rater_1=["cat", "dog"] * 6, rater_2=["cat", "dog"] * 6)
    result = hf_clsp.resolve(written("votes.csv", votes.to_csv(index=False)))
    frame = result.to_pandas()
    assert frame["resolved_label"].tolist() == ["cat", "dog"] * 6
    assert (frame["note"].tolist(), "embedding" in frame) == (votes["note"].tolist(), False)
    view = result._repr_html_()
    assert ("&lt;b&gt;4" in view, "&lt;b&gt;5" in view, "<b>" in view) == (True, False, False)
    with pytest.raises(InputError, match="no split 'test'"):
        result.to_pandas("test")
