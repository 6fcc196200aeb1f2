"""The Python examples in the README and the manual, and the demo, really run."""

import inspect
import re
import runpy
import sys
import types

import pytest
from datasets import DatasetDict

import hf_clsp
from hf_clsp.core.methods import TRAINING_METHODS
from tests.support.data import TESTS, blob_splits, image_bytes, pictures, written

ROOT = TESTS.parent
PUBLIC_MODULES = (hf_clsp, hf_clsp.metrics, hf_clsp.reporting, hf_clsp.theory, hf_clsp.training)
NUMBER = r"\d[\d,]*(?:\.\d+)?"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def test_the_readme_shows_its_examples_real_output(capsys):
    (code,), (shown,) = blocks(ROOT / "README.md", "python"), blocks(ROOT / "README.md", "text")
    exec(code, {})
    printed = capsys.readouterr().out
    assert re.sub(NUMBER, "N", printed) == re.sub(NUMBER, "N", shown)

    def figures(text):
        lines = [line for line in text.splitlines() if line.strip().startswith(("Pruned", "Mean", "β", "Test"))]
        return [float(number.replace(",", "")) for number in re.findall(NUMBER, " ".join(lines))]

    # Another processor may order near-equal neighbours differently.
    assert figures(printed) == pytest.approx(figures(shown), rel=0.01)


@pytest.mark.parametrize(
    "page", [page for page in sorted(ROOT.glob("docs/*.md")) if blocks(page, "python")], ids=lambda page: page.name
)
def test_the_manuals_examples_run(page):
    data = DatasetDict(train=pictures(40), test=pictures(8, seed=1))
    data = hf_clsp.embed(hf_clsp.simulate(data, "uniform:0.4"), "pixels", image_size=2)
    given = {"hf_clsp": hf_clsp, "data": data, "result": hf_clsp.prune(data)}
    hf_clsp.export(data, "lost.mat")
    for code in blocks(page, "python"):
        exec(code, dict(given))


@pytest.mark.parametrize(
    ("suffix", "flags", "content"),
    re.findall(
        r"^```(csv|jsonl)(.*?)\n(.*?)^```",
        (ROOT / "docs/data.md").read_text(encoding="utf-8"),
        re.DOTALL | re.MULTILINE,
    ),
)
def test_each_format_that_the_manual_shows_builds(cli, suffix, flags, content):
    for number, image in enumerate(image_bytes(pictures(2)), 1):
        written(f"photos/{number}.jpg", image)
    facts = cli("build", written(f"example.{suffix}", content), *flags.split(), "--out", "out")
    assert facts["rows"] == (1 if "worker" in content else len(content.splitlines()) - (suffix == "csv"))
    assert facts["mean_candidates_before"] > 1 or "--simulate" in flags


def test_the_manuals_new_method_is_one_file_and_one_name(cli, monkeypatch):
    (code,) = blocks(ROOT / "docs/methods.md", "python")
    assert len(code.splitlines()) <= 30
    module = types.ModuleType("hf_clsp.training.methods.sharp")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    exec(code, vars(module))
    monkeypatch.setattr("hf_clsp.training.methods.TRAINING_METHODS", (*TRAINING_METHODS, "sharp"))
    hf_clsp.save(blob_splits(rate=0.3), "data")
    facts = cli("train", "data", "--method", "sharp", "--set", "temperature=0.7", "--epochs", 20, "--out", "model")
    assert (facts["method"], facts["settings"]["temperature"]) == ("sharp", 0.7)
    assert facts["test_accuracy"] > 0.9


def test_the_reference_lists_exactly_the_public_names():
    page = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    for module in PUBLIC_MODULES:
        row = next(line for line in page.splitlines() if line.startswith(f"| `{module.__name__}` |"))
        listed = set(re.findall(r"`(\w+)`", row.split("|")[2])) - {"ValueError"}
        if module is hf_clsp.training:
            named = ("{0}Trainer", "{0}Config", "{1}_loss")
            listed |= {form.format(name.capitalize(), name) for name in TRAINING_METHODS for form in named}
            listed -= {"lwc_loss", "lwc", "lws", "cc"}
        assert listed == set(module.__all__) - {"__version__"}


def with_our_methods(public):
    """A function; or a class, and the public methods and properties that it or a base of ours defines."""
    members = [
        member.fget if isinstance(member, property) else member
        for base in getattr(public, "__mro__", ())
        for name, member in vars(base).items()
        if not name.startswith("_") and (isinstance(member, property) or inspect.isroutine(member))
    ]
    return [public, *(member for member in members if getattr(member, "__module__", "").startswith("hf_clsp."))]


def test_every_public_name_has_a_docstring():
    public = [getattr(module, name) for module in PUBLIC_MODULES for name in module.__all__ if name != "__version__"]
    docstrings = {each.__qualname__: each.__doc__ for outer in public for each in with_our_methods(outer)}
    assert {"PruningResult.reprune", "MethodHooks.current_epoch", "PicoTrainer.batch_loss"} <= docstrings.keys()
    # A dataclass without a docstring is given its signature as one.
    assert not [name for name, text in docstrings.items() if not text or text.startswith(f"{name}(")]


def test_the_demo_shows_pruning_and_resolving_and_downloads_nothing(capsys, hub):
    runpy.run_path(str(ROOT / "examples/digits.py"), run_name="__main__")
    printed = capsys.readouterr().out
    ours, majority = map(float, re.search(r"Accuracy +([\d.]+)% \(the majority: ([\d.]+)%", printed).groups())
    assert ours > majority + 10
    rows = re.findall(r"^(Original|Pruned) +([\d.]+) +([\d.]+)%", printed, re.MULTILINE)
    assert [row[0] for row in rows] == ["Original", "Pruned"]
    assert float(rows[1][1]) < float(rows[0][1]) / 2
    assert all(float(row[2]) > 85 for row in rows)
    assert hub.requests == []
