"""A library user can silence and catch the messages."""

import logging
import sys

import pytest

import hf_clsp

CHOSEN, EMPTY = "Features: 'width', 'height', standardised.", "Split 'test' has no rows"


@pytest.fixture
def embed():
    from datasets import Dataset, DatasetDict

    train = Dataset.from_dict({"width": [0.5, 1.5, 4.25], "height": [2.5, 0.25, 1.5]})
    return lambda: hf_clsp.embed(DatasetDict(train=train, test=train.select([])))


def test_messages_are_printed_and_can_be_caught(embed, capsys, caplog):
    embed()
    out, err = capsys.readouterr()
    assert out == ""
    assert err.count(CHOSEN) == err.count(EMPTY) == 1
    assert [(record.name, record.levelname) for record in caplog.records] == [
        ("hf_clsp", "WARNING"),
        ("hf_clsp", "INFO"),
    ]


def test_a_level_silences_what_is_below_it(embed, capsys, caplog):
    with caplog.at_level(logging.WARNING, "hf_clsp"):
        embed()
    err = capsys.readouterr().err
    assert EMPTY in err
    assert CHOSEN not in err


def test_a_program_that_logs_to_the_console_shows_a_message_once(embed, capsys, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [logging.StreamHandler(sys.stderr)])
    embed()
    assert capsys.readouterr().err.count(CHOSEN) == 1


def test_only_the_first_process_speaks(embed, capsys, monkeypatch):
    monkeypatch.setenv("LOCAL_RANK", "1")
    embed()
    assert CHOSEN not in capsys.readouterr().err
