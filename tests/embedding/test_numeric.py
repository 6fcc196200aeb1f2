"""Which numeric columns are features, and what becomes of them."""

import re

import numpy as np
import pytest
from datasets import Dataset

import hf_clsp
from hf_clsp import InputError
from hf_clsp.dataset.provenance import provenance_of
from hf_clsp.embedding.numeric import standardise_as_before
from tests.support.data import as_lists, vectors_of, written

RNG = np.random.default_rng(0)
LABELS = RNG.integers(6, size=300)
SETS = as_lists(np.maximum(np.eye(6)[LABELS], RNG.random((300, 6)) < 0.4))
# Six classes in a line, ten standard deviations apart.
X = 10 * LABELS + RNG.normal(size=300)


def embedded(columns, **options):
    return hf_clsp.embed(hf_clsp.load(Dataset.from_dict({"candidates": SETS} | columns)), **options)


def features(columns, **options):
    return provenance_of(embedded(columns, **options))["embedding"]["standardised"]


@pytest.mark.parametrize("width", [1, 2, 40])
def test_distances_survive_among_few_or_correlated_features(width):
    noise = np.random.default_rng(width).normal(size=(width, 300))
    data = embedded({f"x{number}": X + row for number, row in enumerate(noise)} | {"label": LABELS})
    paper, adaptive = hf_clsp.prune(data, k=10, tau=0.6).metrics, hf_clsp.prune(data).metrics
    assert (paper["alpha"], adaptive["alpha"]) == (0, 0)
    assert min(paper["beta"], adaptive["beta"]) > 0.7


def test_many_features_and_earlier_models_get_no_constant():
    wide = RNG.normal(size=(300, 40))
    assert vectors_of(embedded({"features": wide})["train"]) == pytest.approx(
        (wide - wide.mean(0)) / wide.std(0), abs=1e-5
    )
    facts, rows = {"standardised": ["a"], "mean": [1], "spread": [2]}, {"train": Dataset.from_dict({"a": [5]})}
    assert standardise_as_before(rows, facts)["train"]["embedding"][:] == [[2]]
    assert standardise_as_before(rows, facts | {"constant": 3})["train"]["embedding"][:] == [[2, 3]]


def test_a_measurement_may_be_named_like_an_id_or_a_label():
    measured = {
        "refractive_index": 1.5 + RNG.random(300),
        "uv_index": RNG.integers(11, size=300),
        "atomic_number": RNG.integers(1, 90, size=300),
        "class_size": RNG.integers(15, 35, size=300),
        "distance_to_target": RNG.random(300),
        "is_large": LABELS > 2,
        "rooms": RNG.integers(6, size=300),
    }
    others = {"order_number": RNG.permutation(300) * 7, "label_3": LABELS == 3, "y_pred": RNG.integers(6, size=300)}
    assert features(measured | others | {"label": LABELS, "label_coarse": LABELS // 3}) == list(measured)


@pytest.mark.parametrize("truth", [{"label": LABELS}, {}], ids=["by the true labels", "by the sets"])
def test_a_copy_of_the_truth_is_no_feature_whatever_its_name(truth, capsys):
    copies = {
        "species": LABELS,
        "code": np.array([40, 7, 13, 2, 99, 5])[LABELS],
        "answer_key_2": LABELS + 1.0,
        "partly_known": np.where(np.arange(300) % 2, LABELS, -1),
        "corrected": np.r_[(LABELS[:3] + 1) % 6, LABELS[3:]],
    }
    assert features(
        {"x": X, "y_true": LABELS, "gt": LABELS, "wording": [f"this is kind {'abcdef'[n]}" for n in LABELS]}
        | copies
        | truth
    ) == ["x"]
    assert "seem to be copies of the labels: 'species', 'code'" in capsys.readouterr().err
    assert features(copies | truth, feature_columns=["code"]) == ["code"]
    assert "The features 'code' seem to be copies of the labels" in capsys.readouterr().err
    with pytest.raises(InputError, match="There are no features"):
        embedded({"wording": [f"this is kind {'abcdef'[n]}" for n in LABELS]} | truth)


@pytest.mark.parametrize("name", ["comment", "message"])
@pytest.mark.parametrize("remarks", [["no remarks so far"] * 300, ["please look again", "this is fine", *[None] * 298]])
def test_a_constant_or_nearly_empty_comment_does_not_displace_the_numbers(name, remarks):
    assert features({name: remarks, "x": X}) == ["x"]


def test_stock_remarks_do_not_displace_the_numbers():
    assert features({"note": [f"copied from page {row} by {'AB'[row % 2]}" for row in range(300)], "x": X}) == ["x"]


def test_numbers_that_stay_text_are_still_features():
    table = "share;size;weight;phone;candidates\n5%;1,250;0,50;+4930123456;a\n15%;980;1,50;+4930123457;b\n"
    data = hf_clsp.embed(hf_clsp.load(written("t.csv", table)))
    assert provenance_of(data)["embedding"]["mean"] == pytest.approx([0.1, 490.625, 1])
    assert data["train"]["weight"][:] == ["0,50", "1,50"]


def test_a_comma_that_could_be_either_mark_is_not_guessed():
    def mean(**options):
        return provenance_of(hf_clsp.embed(hf_clsp.load("t.csv", **options)))["embedding"]["mean"]

    written("t.csv", "size;candidates\n1,250;a\n980;b\n")
    with pytest.raises(InputError, match=r"'1,250', and it is unclear whether the decimal mark.*--decimal"):
        mean()
    assert (mean(decimal=","), mean(decimal=".")) == ([490.625], [1115])


def test_a_point_that_could_separate_thousands_is_pointed_out(capsys):
    hf_clsp.embed(hf_clsp.load(written("t.csv", "size;even;candidates\n1.250;1.500;a\n980;2.500;b\n")))
    said = capsys.readouterr().err
    assert "points in column 'size' are read as decimal marks" in said
    assert "column 'even'" not in said


def test_a_bad_number_is_named_by_its_line(cli):
    written("t.csv", "Sizes\n\nsize,candidates\n1.5,a\n2.5,b\nbig,a|b\n")
    assert "(line 6 of t.csv) holds 'big', which is not a number" in cli.fails("prune", "t.csv", "--out", "out")


def test_a_column_with_one_value_in_training_cannot_move_a_prediction(capsys):
    hf_clsp.train({"x": X, "fee": [0] * 300, "candidates": SETS}, "model", model="mlp", epochs=5)
    assert "one value in split 'train', and so are not used: 'fee'" in capsys.readouterr().err
    same, other = (hf_clsp.predict("model", {"x": X, "fee": [fee] * 300}) for fee in (0, 5000))
    assert same["confidence"][:] == other["confidence"][:]
    assert len(set(same["prediction"])) > 1
    # The export is checked against `predict`, on rows in which every column varies.
    hf_clsp.export_model("model", "exported")


@pytest.mark.parametrize(
    ("option", "flag"), [({"precision": "bfloat16"}, "--precision"), ({"image_size": 64}, "--image-size")]
)
def test_an_encoders_option_is_not_ignored_in_silence(option, flag, capsys):
    embedded({"x": X}, **option)
    assert re.search(f"Ignoring {flag}.*: numeric columns need no encoder", capsys.readouterr().err)
