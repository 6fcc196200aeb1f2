"""Where the rows came with no votes, nothing that a user reads speaks of votes, majorities or sets."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.resolving.test_label_column import answer, saved, table, with_few_labels
from tests.support.pages import Page
from tests.support.votes import CLASSES

OF_VOTES = re.compile(r".{0,40}(?:vote|majorit|candidate|overrul|propos|\bsets?\b).{0,40}", re.IGNORECASE)


@pytest.fixture
def read_by_a_user(cli):
    def read(frame, truth, *flags):
        """Resolve, review and audit. The summary and the first screen are those before any answer."""
        summary = cli.text("resolve", saved(frame), *flags, "--out", "out")
        report = Page("out/default/report.html").text
        texts = [summary, report, cli.text("review", "out", "--rows", 5, "--out", "review.csv")]
        sheet = pd.read_csv("review.csv")
        explanation = cli.text("explain", "out", "--row", sheet["row"][0])
        cli("export", "out", "--out", "labels.csv")
        texts += [explanation, Path("review.csv").read_text(), Path("labels.csv").read_text()]

        cli("audit", "out", "--rows", 30, "--out", "audit.csv")
        answer("audit.csv", truth)
        texts += [cli.text("audit", "out", "--read", "audit.csv", "--out", "audited")]
        texts += [Page("audited/default/report.html").text]
        assert not OF_VOTES.findall("\n".join(texts))
        assert "hf-clsp review out" in summary
        assert report.index("hf-clsp review DIR") < report.index("Contents:") < report.index("hf-clsp audit DIR")
        return summary, report.partition("Contents:")[0], explanation, sheet

    return read


def test_class_names_alone(read_by_a_user, monkeypatch):
    # Each name lies along its class. Eight numeric features make an embedding of nine.
    monkeypatch.setattr("hf_clsp.resolving.resolver.embed_class_names", lambda *_: np.eye(4, 9, dtype=np.float32))
    frame, truth = table(80)
    summary, *_ = read_by_a_user(frame.drop(columns="label"), truth, "--classes", ",".join(CLASSES))
    assert "80 rows from the class names and the features." in summary


def test_a_few_trusted_labels(read_by_a_user):
    frame, truth = table(80)
    summary, *_ = read_by_a_user(with_few_labels(frame, truth, 20), truth)
    assert "80 rows from the features and 20 trusted labels." in summary


def test_one_label_column(read_by_a_user):
    frame, truth = table(80)
    _, first_screen, explanation, sheet = read_by_a_user(frame, truth)
    changed = pd.read_csv("labels.csv")["label_changed"].sum()
    assert changed > 1
    assert f"{changed} of the 80 given labels were changed." in first_screen
    assert list(sheet["given_label"]) == list(frame["label"][sheet["row"]])
    assert f"The row came with {sheet['given_label'][0]!r}, but" in explanation
