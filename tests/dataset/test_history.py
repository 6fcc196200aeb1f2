from pathlib import Path

import pytest
from datasets import concatenate_datasets, load_dataset, load_from_disk

import hf_clsp
from tests.support.data import blobs, pictures


def card_of(data):
    return (hf_clsp.prune(data, k=2, tau=0.5).save("out") / "README.md").read_text()


def line_of(card, step):
    return next(line for line in card.splitlines() if line.startswith(f"| {step} |"))


@pytest.fixture
def prepared():
    return hf_clsp.embed(hf_clsp.simulate(pictures(), "uniform:0.4", seed=7), "pixels", image_size=2)


def test_provenance_survives_the_users_harmless_steps(prepared):
    prepared.map(lambda row: {"note": "x"}).save_to_disk("saved")
    card = card_of(load_from_disk("saved"))
    assert "probability 0.4 (uniform, seed 7)" in line_of(card, "Candidates")
    assert "12 numbers from pixels, on images resized to 2 × 2" in line_of(card, "Embeddings")
    assert "k = 2 and τ = 0.5" in line_of(card, "Pruning")
    assert "edited" not in card


def test_lost_provenance_is_unknown(prepared):
    other = hf_clsp.embed(hf_clsp.simulate(pictures(), "uniform:0.9"), "pixels", image_size=2)
    card = card_of(concatenate_datasets([prepared, other]))
    assert all("unknown" in line_of(card, step) for step in ("Source", "Source's licence", "Candidates", "Embeddings"))


def test_a_column_that_the_user_changed_is_not_passed_off_as_ours(prepared):
    card = card_of(prepared.map(lambda row: {"embedding": row["embedding"][::-1]}))
    assert "edited" in line_of(card, "Embeddings")
    assert "edited" not in line_of(card, "Candidates")


def test_embedding_again_does_not_claim_the_old_pruning(prepared):
    pruned = hf_clsp.prune(prepared, k=2).dataset
    hf_clsp.save(hf_clsp.embed(pruned, "pixels", image_size=3), "out")
    assert "edited" in line_of(Path("out/README.md").read_text(), "Pruning")


def test_provenance_survives_a_folder_and_the_hub(prepared, hub, repo_id):
    expected = card_of(prepared)
    hf_clsp.push("out", repo_id)
    for source in ("out", repo_id):
        card = card_of(hf_clsp.load(source))
        assert [line_of(card, step) for step in ("Candidates", "Embeddings")] == [
            line_of(expected, step) for step in ("Candidates", "Embeddings")
        ]


def test_load_dataset_leaves_enough_to_name_the_source(hub, repo_id):
    blobs().to_parquet("train.parquet")
    files = {"data/train.parquet": Path("train.parquet").read_bytes(), "README.md": b"---\nlicense: mit\n---\n"}
    repo = hub.add_repo(f"{repo_id}-MixedCase", files)
    card = card_of(hf_clsp.simulate(load_dataset(repo.name), "uniform:0.4"))
    assert repo.name in line_of(card, "Source")
    assert repo.sha[:12] in line_of(card, "Source")
    assert "mit" in line_of(card, "Source's licence")


def test_a_card_never_gives_a_file_as_a_dataset_id():
    Path("owner").mkdir()
    blobs().to_parquet("owner/pets.parquet")
    for data in (hf_clsp.load("owner/pets.parquet"), load_dataset("parquet", data_files="owner/pets.parquet")):
        header, _, text = card_of(data).partition("\n---\n")
        assert "pets" not in header
        assert "huggingface.co/datasets" not in text
        assert 'load_dataset("path/to/this/folder"' in text
