"""What a push says about the people who voted: nothing, in any file, unless the user asks."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from datasets import load_dataset

import hf_clsp
from hf_clsp.publishing.folder import add_comparison
from hf_clsp.training import ProdenConfig, ProdenTrainer
from tests.support.data import blobs, snapshot, written

NAMES = ["ann.lee@corp.example", "A3XK9TQ2ZZ", "Bogdan", "Zoë O'Neil", "wei_7731"]
CITIES = ["Tromsø", "Oaxaca", "Gdansk", "Mombasa", "Hobart"]
SECRETS = [*NAMES, *CITIES, "203.0.113.", "corp.example"]
CLASSES = ["cat", "dog", "owl"]
ITEMS = 24


def votes(per_item=3):
    """A row per vote. `habitat` and `city` describe the item, and `base`, `from` and `who` the voter."""
    rng, rows = np.random.default_rng(0), []
    for item in range(ITEMS):
        about_item = {"item": f"i{item}", "size": item % 3 + rng.normal(), "habitat": f"wood {rng.integers(4)}"}
        for voter in rng.permutation(len(NAMES))[:per_item]:
            answer = CLASSES[(item + (rng.random() < 0.3)) % 3]
            about_voter = {"base": CITIES[voter], "from": f"203.0.113.{rng.integers(250)}"}
            rows.append(about_item | {"worker": NAMES[voter], "answer": answer} | about_voter)
    return pd.DataFrame(rows)


def by_item(table):
    return [(rows.iloc[0][["size", "habitat"]].to_dict(), rows.to_dict("records")) for _, rows in table.groupby("item")]


def wide():
    table = votes().pivot(index=["item", "size", "habitat"], columns="worker", values="answer").reset_index()
    return table.assign(**{"Bogdan's remarks": "fine", "idle@corp.example": None})


def numbered():
    keys = {"worker": "worker", "answer": "answer", "base": "city"}
    return [
        item | {f"{new}_{n}": vote[old] for n, vote in enumerate(rows, 1) for old, new in keys.items()}
        for item, rows in by_item(votes())
    ]


def label_studio():
    def annotation(vote):
        result = {"from_name": "pet", "type": "choices", "value": {"choices": [vote["answer"]]}}
        return {"completed_by": {"email": vote["worker"], "city": vote["base"]}, "result": [result]}

    return [
        {"id": n, "data": item, "annotations": list(map(annotation, rows)), "comment_authors": ["boss@corp.example"]}
        for n, (item, rows) in enumerate(by_item(votes()))
    ]


def mturk(per_item):
    names = {"item": "HITId", "worker": "WorkerId", "answer": "Answer.pet", "base": "Answer.feedback"}
    return votes(per_item).rename(columns=names)


LAYOUTS = {
    "a row per vote": votes,
    "one vote for each item": lambda: votes(1),
    "a voter who moved": lambda: votes(1).assign(base=lambda t: t.base.where(t.index > 0, "Lima")),
    "objects beside the votes": lambda: votes().assign(base=lambda t: [{"home": city} for city in t.base]),
    "a team for each item": lambda: votes().assign(
        worker=lambda t: t.worker + t.item.str[-1], base=lambda t: [CITIES[int(item[-1]) % 5] for item in t.item]
    ),
    "numbered voters": lambda: votes().assign(worker=lambda t: t.worker.map(NAMES.index) + 90210),
    "a column per voter": wide,
    "numbered columns": numbered,
    "lists": lambda: [
        item | {"annotators": [v["worker"] for v in rows], "labels": [v["answer"] for v in rows]}
        for item, rows in by_item(votes())
    ],
    "keyed by voter": lambda: [
        item | {"votes": {v["worker"]: v["answer"] for v in rows}} for item, rows in by_item(votes())
    ],
    "Label Studio": label_studio,
    "MTurk": lambda: mturk(3),
    "MTurk, one vote each": lambda: mturk(1),
}


def source(layout):
    rows = LAYOUTS[layout]()
    rows = json.loads(rows.to_json(orient="records")) if isinstance(rows, pd.DataFrame) else rows
    return written("votes.json", json.dumps(rows))


def found_in(repo, secrets=SECRETS):
    """In the files as a reader gets them. Parquet is compressed, and JSON and HTML have their own spellings."""
    texts = []
    for name, content in repo.files.items():
        if name.endswith(".parquet"):
            table = pq.read_table(io.BytesIO(content))
            texts += [str(table.to_pylist()), str(table.schema.metadata)]
        else:
            texts.append(str(json.loads(content)) if name.endswith(".json") else content.decode(errors="ignore"))
    everything = " ".join(texts).replace("\\", "").replace("&#39;", "'")
    return {secret for secret in secrets if secret in everything}


def numbers_of_voters(train):
    seen = {}
    return [[(seen.setdefault(v["voter"], len(seen)), v["label"]) for v in row] for row in train["candidate_votes"]]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_no_uploaded_file_tells_of_a_voter(cli, hub, repo_id, layout):
    cli("resolve", source(layout), "--feature-columns", "size", "--out", "out", "--push-to-hub", repo_id)
    repo, local = hub.dataset(repo_id), hf_clsp.load("out")["train"]
    assert repo.private
    assert "default/report.html" in repo.files
    assert not found_in(repo, [*SECRETS, "90210", "90211"])

    pushed = load_dataset(repo_id)["train"]
    assert numbers_of_voters(pushed) == numbers_of_voters(local)
    assert pushed["candidate_votes"][0][0]["voter"] == "voter-1"
    assert "voter-1" not in str(local["candidate_votes"][:])
    for column in ("size", "habitat", "resolved_label", *{"item", "HITId", "id"} & set(local.column_names)):
        assert pushed[column][:] == local[column][:]


def test_nor_after_an_export_was_read_again(cli, hub, repo_id):
    cli("export", source("a row per vote"), "--out", "exported.csv")
    cli("build", "exported.csv", "--out", "out", "--push-to-hub", repo_id)
    assert not found_in(hub.dataset(repo_id))


def test_nor_beside_bare_sets(hub, repo_id):
    data = blobs(5).add_column("annotator", NAMES).add_column("city", CITIES)
    hf_clsp.push(hf_clsp.save(data, "out"), repo_id)
    assert load_dataset(repo_id)["train"].column_names == [*blobs(5).column_names, "original_candidates"]


@pytest.mark.parametrize("spell", [list, json.dumps])
def test_nor_in_votes_that_were_never_read(hub, repo_id, spell):
    data = blobs(5).add_column("responses", [spell([{"user_id": name, "value": "cat"}]) for name in NAMES])
    hf_clsp.push(hf_clsp.save(data, "out"), repo_id)
    assert not found_in(hub.dataset(repo_id))


def test_an_items_own_city_and_sender_are_uploaded(hub, repo_id):
    table = votes().assign(city=lambda t: "town " + t.item, sender=lambda t: t.item + "@spam.example")
    hf_clsp.resolve(table).push_to_hub(repo_id)
    assert {"city", "sender"} <= set(load_dataset(repo_id)["train"].column_names)
    assert not found_in(hub.dataset(repo_id))


def test_names_in_texts_and_in_the_users_card_are_replaced_and_the_rest_stays(cli, hub, repo_id):
    table = wide().assign(text=lambda t: t.item + " was sent by ANN.LEE@corp.example.", embedding=[[1, 2]] * ITEMS)
    data = hf_clsp.load(table, votes=True)
    hf_clsp.prune(data, k=3).save("out", "pruned")
    hf_clsp.save(data["train"].select(range(ITEMS - 1, 0, -1)), "out", "reversed")
    add_comparison({Path("out/pruned"): json.loads(Path("out/pruned/metrics.json").read_text())}, "A comparison.")
    card = Path("out/README.md")
    card.write_text(card.read_text().replace("---\n", "---\npretty_name: By wei_7731\n", 1) + "\nThanks, Bogdan!\n")
    before = snapshot("out")
    for _ in range(2):
        cli("push", "out", repo_id)
    repo = hub.dataset(repo_id)
    assert (snapshot("out"), repo.commits, found_in(repo, [*SECRETS, "ANN.LEE"])) == (before, 1, set())
    assert b"Thanks, voter-" in repo.files["README.md"]
    assert b"A comparison." in repo.files["README.md"]

    pruned, backwards = (load_dataset(repo_id, name)["train"] for name in ("pruned", "reversed"))
    assert pruned["candidate_votes"][-1] == backwards["candidate_votes"][0]
    ann = pruned["text"][0].split()[-1].rstrip(".")
    assert pruned[ann][:] == data["train"][NAMES[0]][:]
    stored = [json.loads(files["pruned/metrics.json"]) for files in (repo.files, before)]
    assert stored[0]["metrics"] == stored[1]["metrics"]
    assert repo.files["pruned/report.html"].count(b"<svg") == before["pruned/report.html"].count(b"<svg")


def test_what_was_pushed_resolves_alike_and_keeps_its_pseudonyms(hub, repo_id):
    result = hf_clsp.resolve(votes())
    result.push_to_hub(repo_id)
    again = hf_clsp.resolve(hf_clsp.load(repo_id)["train"])
    assert np.array_equal(again.probabilities, result.probabilities)
    again.push_to_hub(repo_id, "again")
    first, second = (load_dataset(repo_id, name)["train"]["candidate_votes"][:] for name in ("default", "again"))
    assert first == second


def test_names_and_columns_are_uploaded_when_asked_for(cli, hub, repo_id):
    cli("resolve", source("a row per vote"), "--out", "out", "--push-to-hub", repo_id, "--voter-names")
    assert found_in(hub.dataset(repo_id)) == {*NAMES, "corp.example"}
    assert "are not uploaded: 'base', 'from'" in cli.err
    cli("push", "out", repo_id, "--keep-columns", "base")
    assert found_in(hub.dataset(repo_id)) == set(CITIES)
    assert "no column 'bass'" in cli.fails("push", "out", repo_id, "--keep-columns", "bass")
    for flag in ("--voter-names", "--no-private"):
        assert f"{flag} is about a Hub repository" in cli.fails("build", "out", "--out", "other", flag)


def test_a_deleted_report_stays_off_the_hub(hub, repo_id):
    (hf_clsp.resolve(votes()).save("out") / "default/report.html").unlink()
    hf_clsp.push("out", repo_id)
    assert "default/report.html" not in hub.dataset(repo_id).files


def test_a_model_does_not_name_the_voters_columns(cli, hub, repo_id):
    cli("train", source("a column per voter"), "--votes", "--epochs", 1, "--out", "model", "--push-to-hub", repo_id)
    assert hub.model(repo_id).private
    assert not found_in(hub.model(repo_id))

    # As release 2 wrote it.
    record = json.loads(Path("model/training.json").read_text())
    record["provenance"]["source"]["label_columns"] = record["provenance"]["candidates"]["columns"] = NAMES
    written("model/training.json", json.dumps(record))
    cli("push", "model", repo_id)
    assert not found_in(hub.model(repo_id))
    assert len(hf_clsp.predict(repo_id, {"size": [0.5]})) == 1


def test_nor_does_a_trainers_own_push(hub, repo_id):
    train = hf_clsp.embed(hf_clsp.load(wide(), votes=True))["train"]
    args = ProdenConfig(output_dir="run", hub_model_id=repo_id, num_train_epochs=1, save_strategy="no")
    ProdenTrainer(model="linear", args=args, train_dataset=train).push_to_hub()
    assert hub.model(repo_id).private
    assert "training.json" in hub.model(repo_id).files
    assert not found_in(hub.model(repo_id))


@pytest.mark.parametrize("flags", [(), ("--no-private",)])
def test_a_new_repository_is_private_unless_asked_and_an_old_one_stays_as_it_is(cli, hub, repo_id, flags):
    hf_clsp.save(blobs(5), "out")
    cli("push", "out", repo_id, *flags)
    assert hub.dataset(repo_id).private == (not flags)
    assert f"The repository is {'public' if flags else 'private'}." in cli.err
    for private in (True, False):
        repo = hub.add_repo(f"{repo_id}-{private}", private=private)
        cli("push", "out", repo.name, *flags)
        assert (repo.private, repo.commits) == (private, 1)
        assert "as it was before" in cli.err
