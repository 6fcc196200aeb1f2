import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from datasets import ClassLabel, List

import hf_clsp
from hf_clsp.core.candidates import CandidateSets
from hf_clsp.core.votes import Votes
from hf_clsp.dataset.label_tables import votes_column
from hf_clsp.dataset.tables import sets_column, with_columns
from hf_clsp.reporting.checks import duplicates, frequent_pairs
from tests.support.data import CLASSES, blobs, image_dataset, pictures, typed_dataset, vectors_of
from tests.support.pages import Page
from tests.support.sheets import answer

MARKUP = ["<script>alert(1)</script>", '"><img src=x onerror=alert(1)>', "</table><iframe>&amp;", "{{ 7 * 7 }}"]
REPORT = Path("out/default/report.html")


def report_of(data, **setting):
    hf_clsp.prune(data, **setting).save("out")
    return Page(REPORT)


def test_findings_come_first_and_are_those_of_the_metrics():
    result = hf_clsp.prune(blobs(), coverage=1)
    result.save("out")
    text = Page(REPORT).text
    top, _, rest = text.partition("Contents:")
    assert f"Can I trust this? {result.metrics['alpha']:.2%} of the rows lost their true label." in top
    assert top.index("Who or what is the trouble?") < top.index("What do I do next?") < top.index("hf-clsp train DIR")
    assert f"It removed {result.metrics['labels_removed']} labels" in rest
    assert rest.count("this pruning") == 3
    assert not re.search(r"\b(spare|witness|arm)\b", text)
    assert not re.search(r"\de-\d", text)


@pytest.mark.parametrize("setting", [{}, {"tau": 0.5}], ids=str)
def test_without_true_labels_it_still_has_a_curve_and_names_rows_by_their_id(setting):
    data = blobs().remove_columns("label").add_column("item_id", [f"item-{row}" for row in range(120)])
    page = report_of(data, **setting)
    assert "True labels lost (α) unknown" in page.text
    assert "hf-clsp audit DIR" in page.text
    listed = re.findall(r"item-(\d+) row (\d+)", page.text.partition("The most doubtful removals")[2])
    assert (page.tags.count("polyline"), len(listed)) == (1, 8)
    assert all(name == row for name, row in listed)


def test_it_warns_of_sparse_noisy_votes_and_lists_overruled_rows_and_voters():
    data = blobs()
    truth = np.array(data["label"])
    labels = np.column_stack([truth, (truth + 1 + np.arange(120) % 3) % 4]).ravel()
    rows, voters = np.append([0], np.repeat(np.arange(120), 2)), np.append([2], np.tile([0, 1], 120))
    votes = Votes(rows, voters, np.append(labels[1], labels), np.full(241, np.nan), ("good", "bad", "once"), 120, 4)
    data = with_columns(data, votes_column(votes, CLASSES), sets_column("candidates", votes.to_sets(), CLASSES))
    text = report_of(data, k=10, tau=1).text
    assert "Few votes. A row has 2.0 votes on average" in text
    assert "Noisy votes. Two votes on the same row differ 100% of the time" in text
    assert "hf-clsp resolve DIR" in text
    true, false = CLASSES[labels[0]], CLASSES[labels[1]]
    assert f"Row 0 {false} (2), {true} (1) {true} {true} " in text.partition("majority was overruled")[2]
    assert re.search(r"bad 120 \d\d+(\.\d)?% \d+ of 120 once 1 100% 1 of 1 good 120 \d(\.\d)?% ", text)
    assert "Voter “bad” lost most" in text.partition("Contents:")[0]
    summary = json.loads(Path("out/default/metrics.json").read_text())["votes"]
    assert (summary["votes"], summary["voters"], summary["agreement"]) == (241, 3, pytest.approx(1 / 360))
    assert "241 votes from 3 voters" in Path("out/README.md").read_text()


@pytest.mark.parametrize("has_cache", [True, False])
def test_the_curve_stays_after_an_audit_and_gains_its_errors(cli, has_cache):
    data = blobs()
    hf_clsp.prune(data.remove_columns("label")).save("pruned")
    cli("audit", "pruned", "--rows", 60, "--out", "sheet.csv")
    sheet = pd.read_csv("sheet.csv")
    sheet.assign(label=[CLASSES[data[row]["label"]] for row in sheet["row"]]).to_csv("sheet.csv", index=False)
    if not has_cache:
        shutil.rmtree("pruned/default/.cache")
    cli("audit", "pruned", "--read", "sheet.csv", "--out", "out")
    assert ("found again" in cli.err) != has_cache
    assert Page(REPORT).tags.count("polyline") == 3
    assert "A person answered 60 training rows: 60 in an audit" in Path("out/README.md").read_text()


def test_blank_audit_rows_are_counted_and_come_first_in_the_advice():
    data = blobs()
    hf_clsp.draw_audit(data.remove_columns("label"), "sheet.csv", rows=60)
    truth = [CLASSES[label] for label in data["label"]]
    answer("sheet.csv", truth, lambda lines: [line | {"label": ""} for line in lines[:6]] + lines[6:])
    audited = hf_clsp.read_audit(data.remove_columns("label"), "sheet.csv")
    top = report_of(audited, coverage=0.5).text.partition("Contents:")[0]
    assert "0 of the 54 rows with a known true label. Audited rows left blank: 6." in top
    assert "If they count as errors, it is 10.0%." in top
    assert "What do I do next? Answer the 6 rows left blank" in top
    assert "Left blank and counted as errors: 6." in report_of(audited, max_error=0.3).text.partition("Contents:")[0]


def test_labels_that_no_audit_drew_vouch_for_no_other_row():
    data = blobs()
    some = typed_dataset(vectors_of(data), data["candidates"][:], [*data["label"][:40], *[None] * 80])
    top = report_of(hf_clsp.load(some, labels_as="truth"), coverage=0.5).text.partition("Contents:")[0]
    assert "the other rows may differ" in top
    assert "hf-clsp audit DIR" in top


def test_the_class_table_adds_up_and_starts_with_the_worst(crowd):
    result = hf_clsp.prune(crowd.dataset.select_columns(["candidates", "label", "embedding"]), k=200, tau=1)
    page = Page(result.save("out") / "default/report.html")
    *listed, others, every = page.table_after("What pruning removed from each class")
    counts = np.array(
        [
            [int(re.findall(r"[\d,]+", cell)[-2 if " of " in cell else 0].replace(",", "")) for cell in line[1:]]
            for line in (*listed, others, every)
        ]
    )
    assert (others[0], every[0]) == ("The other 62 classes", "All 77 classes")
    assert np.array_equal(counts[:, 0] - counts[:, 1], counts[:, 2])
    assert np.array_equal(counts[:-1].sum(axis=0), counts[-1])
    assert counts[-1, [1, 3]].tolist() == [result.metrics["labels_removed"], result.metrics["true_labels_removed"]]
    assert counts[0, 3] == max(each["lost"] for each in result.metrics["loss_by_class"]) > 0


def test_a_picture_that_cannot_be_read_is_named_on_its_row():
    data = hf_clsp.simulate(image_dataset([b"damaged"] * 8), "uniform:0.5")
    text = Page(
        hf_clsp.resolve(data.add_column("embedding", np.eye(8).tolist())).save("out") / "default/report.html"
    ).text
    assert text.count("The picture cannot be read.Row ") == 8


def test_markup_in_names_and_texts_is_shown_as_text_and_nothing_is_fetched():
    data = hf_clsp.embed(hf_clsp.simulate(pictures(40), "uniform:0.5"), "pixels", image_size=2)
    data = data.cast_column("candidates", List(ClassLabel(names=MARKUP))).cast_column("label", ClassLabel(names=MARKUP))
    data = data.add_column("text", [f"<object>words of row {row}</object>" for row in range(40)])
    report = report_of(data, coverage=0.9)
    assert "<object>words of row" in report.text
    assert report.text.count("this row") == 8 < report.tags.count("img") / 5
    assert all(name in report.text for name in MARKUP)
    assert not {"script", "iframe", "object", "link"} & set(report.tags)
    assert not [name for name, _ in report.attributes if name.startswith("on")]
    links, ids = ({value for name, value in report.attributes if name == each} for each in ("href", "id"))
    assert len(links) > 3
    assert links <= {f"#{each}" for each in ids}
    assert all(value.startswith("data:image/jpeg;") for name, value in report.attributes if name == "src")


def test_it_warns_of_duplicates_emptied_classes_and_weak_features():
    data = blobs()
    sets = [[label % 3] + [3] * (row == 0) for row, label in enumerate(data["label"])]
    assert "no model can learn them: 'fish'" in report_of(typed_dataset(vectors_of(data), sets), tau=1).text
    noise = np.random.default_rng(0).normal(size=(120, 8))
    noise[9] = 2 * noise[4]
    text = report_of(typed_dataset(noise, data["candidates"][:])).text
    assert "Weak features." in text
    assert "2 rows have the same embedding as another, such as rows 4 and 9" in text


def test_it_warns_when_a_rare_class_bears_the_loss():
    data = blobs()
    labels = [3 if row < 2 else label % 3 for row, label in enumerate(data["label"])]
    sets = [sorted({label, usual % 3}) for label, usual in zip(labels, data["label"], strict=True)]
    text = report_of(typed_dataset(vectors_of(data), sets, labels), tau=1).text
    assert "Rare classes. In the rarest third of the classes, 2 of 2 rows lost their true label." in text


def test_copies_that_share_no_label_are_counted():
    sets = CandidateSets.from_mask(np.eye(2, dtype=bool)[[0, 1, 0, 0, 0, 0]])
    vectors = np.array([[1, 0], [2, 0], [0, 1], [0, 1], [0, 0], [0, 0]], dtype=np.float32)
    rows, conflicts = duplicates(sets, vectors, np.array([1, 0, 3, 2, 5, 4]))
    assert (rows.tolist(), conflicts) == ([0, 1, 2, 3], 2)


def test_only_labels_that_go_together_are_listed():
    mask = np.random.default_rng(0).random((2000, 12)) < 0.3
    mask[:, 7] |= mask[:, 2]
    sets = CandidateSets.from_mask(mask)
    (pair,) = frequent_pairs(sets, sets.keep(sets.values != 7), most=10)
    assert (pair["classes"], pair["share"], pair["before"], pair["after"]) == ([2, 7], 1, mask[:, 2].sum(), 0)


def test_it_does_not_grow_with_rows_classes_or_text():
    sizes = []
    for rows, classes, words in ((1000, 250, 100), (3000, 750, 1000)):
        rng, labels = np.random.default_rng(0), np.arange(rows) % classes
        sets = [sorted({label, label ^ 1, rng.integers(classes)}) for label in labels]
        vectors = rng.normal(size=(classes, 8))[labels] + rng.normal(size=(rows, 8)) / 4
        data = typed_dataset(vectors, sets, labels.tolist(), [f"class {number}" for number in range(classes)])
        report_of(data.add_column("text", ["word " * words] * rows), tau=1)
        sizes.append(REPORT.stat().st_size)
    assert sizes[1] < 1.1 * sizes[0]


def test_a_rewritten_config_never_keeps_an_old_report_or_cache():
    result = hf_clsp.prune(blobs())
    result.save("out")
    page = REPORT.read_text()
    hf_clsp.save(result.dataset, "out")
    assert REPORT.read_text() == page
    hf_clsp.save(result.reprune(coverage=0.1).dataset, "out")
    assert "saved without its neighbours" in Page(REPORT).text
    assert not Path("out/default/.cache").exists()
    hf_clsp.save(blobs(), "out")
    assert not REPORT.exists()
