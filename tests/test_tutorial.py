"""The tutorial's commands, in their order, with the truth standing in for the person."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import transformers as tf
from datasets import load_dataset

import hf_clsp
from tests.support.data import TESTS, snapshot
from tests.support.sheets import named, write_lines

PAGE = (TESTS.parent / "docs/tutorial.md").read_text(encoding="utf-8")
CLASSES = np.array(["billing", "delivery", "refund"])
WORDS = [["charged", "invoice"], ["parcel", "courier"], ["return", "voucher"]]


def publish_a_tiny_encoder(hub):
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *np.ravel(WORDS).tolist()]
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    tf.BertModel(tf.BertConfig(vocab_size=len(vocabulary), **sizes)).save_pretrained("bert")
    tf.BertTokenizer(vocab={word: number for number, word in enumerate(vocabulary)}).save_pretrained("bert")
    hub.add_repo("sentence-transformers/all-MiniLM-L6-v2", snapshot("bert"), kind="models")


def write_votes(rng, labels):
    votes = CLASSES[np.where(rng.random((310, 3)) < 0.6, labels[:, None], rng.integers(3, size=(310, 3)))]
    texts = [f"{' '.join(rng.choice(WORDS[label], 3))} order {row}" for row, label in enumerate(labels)]
    header = re.search(r"```csv\n(.*)", PAGE)[1].split(",")
    table = pd.DataFrame([[f"T-{row}", texts[row], *votes[row]] for row in range(310)], columns=header)
    table[:300].to_csv("votes.csv", index=False)
    table[::-1].to_csv("votes-week-2.csv", index=False)


def label_and_save(page, truth):
    sheet = json.loads(re.search(r'id="content">(.*?)</script>', Path(page).read_text(encoding="utf-8"))[1])
    lines = [
        dict(zip(sheet["header"], (row["row"], truth[row["row"]], row["code"]), strict=True)) for row in sheet["rows"]
    ]
    write_lines(sheet["file"], lines)


def test_the_tutorial_runs(cli, hub):
    rng, printed = np.random.default_rng(0), []
    write_votes(rng, labels := rng.integers(3, size=310))
    publish_a_tiny_encoder(hub)
    for command in re.findall(r"^hf-clsp (.*)", PAGE.replace("YOUR_NAME", "me"), re.MULTILINE):
        words = shlex.split(command)
        # The default's 300 epochs would take most of this test's time.
        printed.append(cli.text(*words, *["--epochs", 5] * (words[0] == "train")))
        if words[-1].endswith(".html"):
            label_and_save(words[-1], CLASSES[labels])

    assert "Read 50 new answers" in printed[2]
    assert "Accuracy on 200 audited rows" in printed[4]
    assert "covers the old rows only" in printed[-1]
    pushed = load_dataset("me/tickets", split="train")
    assert np.mean(named(pushed, "resolved_label") == CLASSES[labels[:300]]) > 0.97
    assert len(pd.read_excel("accepted.xlsx", engine="openpyxl")) == sum(pushed["resolved_accepted"]) > 250
    assert named(hf_clsp.load("tickets-week-2")["train"])[::-1] == [*named(pushed), *[None] * 10]
    assert named(hf_clsp.predict("me/tickets-model", ["parcel courier parcel order 1"]), "prediction") == ["delivery"]
