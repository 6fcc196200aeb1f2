"""A model's card, rendered from its record and merged into whatever else the card holds."""

from pathlib import Path
from typing import Any

from hf_clsp.core.provenance import Facts, with_every_step
from hf_clsp.core.wording import CLSP_CITATION
from hf_clsp.dataset.migrations import whole_record
from hf_clsp.hub.cards import LOCAL_LOCATION, Card, card_templates, put_section, with_our_tags
from hf_clsp.hub.client import HUB_ID, looks_like_hub_id

_TEMPLATES = card_templates("hf_clsp.training")
_TASKS = {"images": "image-classification", "text": "text-classification"}
_LIBRARIES = {"onnxruntime": "onnx", "sentence-transformers": "sentence-transformers"}
_MOST_EPOCHS_SHOWN = 20


def write_model_card(path: Path, folder: Path, record: dict[str, Any], repo_id: str | None = None) -> None:
    """Write to `path` the card of `folder`, with this run in it."""
    card = with_model(Card.read(folder / path.name), record, repo_id)
    path.write_bytes(card.to_bytes())


def with_model(card: Card, record: dict[str, Any], repo_id: str | None) -> Card:
    record = whole_record(record)
    steps = with_every_step(record["provenance"])
    text = _TEMPLATES.get_template("model.md.jinja").render(
        steps,
        run=record,
        repo_id=repo_id,
        location=repo_id or LOCAL_LOCATION,
        hub_dataset=next(iter(_hub_datasets(steps["source"])), None),
        epochs=_thinned(record["by_epoch"], record.get("chosen_epoch")),
        citation=CLSP_CITATION,
        # What the table of provenance reads, as a dataset's manifest has it.
        settings=steps["pruning"].get("settings"),
        metrics={"labels_removed": record.get("was_pruned")},
        embedding_size=record.get("embedding_size"),
        hf_clsp_version=record["hf_clsp_version"],
    )
    ours = _header(record, steps["source"], repo_id)
    header = {key: value for key, value in card.header.items() if key not in ours}
    header |= {key: value for key, value in ours.items() if value}
    return Card(with_our_tags(header), put_section(card.text, "model", text))


def _header(record: dict[str, Any], source: Facts, repo_id: str | None) -> dict[str, Any]:
    """The keys that describe the run. One without a value must not linger from an earlier run."""
    export, datasets = record.get("export", {}), _hub_datasets(source)
    task = _TASKS.get(export.get("takes", record["inputs"]["kind"]))
    task = "tabular-classification" if export.get("takes") == "columns" else task
    # The Hub reads a result's dataset as an id, so results on local data stand in the text only.
    measured = [
        {
            "task": {"type": task or "classification"},
            "dataset": {"name": datasets[0]["name"], "type": datasets[0]["name"], "split": split}
            | ({"config": datasets[0]["config"]} if datasets[0].get("config") else {}),
            "metrics": [{"type": "accuracy", "name": title, "value": record[key]}],
        }
        for key, title, split in (
            ("test_accuracy", "Test accuracy", record["test_split"]),
            ("transductive_accuracy", "Transductive accuracy", "train"),
        )
        if datasets and record[key] is not None
    ]
    return {
        "library_name": _LIBRARIES.get(export.get("runtime"), "transformers"),
        "pipeline_tag": task,
        "base_model": _base_model(record),
        "datasets": list(dict.fromkeys(each["name"] for each in datasets)),
        "model-index": measured and [{"name": repo_id or f"{record['model']}-{record['method']}", "results": measured}],
    }


def _hub_datasets(source: dict[str, Any]) -> list[dict[str, Any]]:
    """The Hub dataset that was read, and then the one that it was made from."""
    found = [source.get("read_from"), source if source.get("on_hub") else None]
    return [each for each in found if each and HUB_ID.fullmatch(str(each.get("name")))]


def _base_model(record: dict[str, Any]) -> str | None:
    """The Hub model whose weights this one started from, or contains."""
    if record.get("export", {}).get("encoder_is_on_hub"):
        return record["export"]["encoder"]
    # Release 1 recorded a relative folder, such as models/bert, as it was given.
    return record["model"] if looks_like_hub_id(record["model"]) else None


def _thinned(by_epoch: list[dict[str, Any]], chosen: float | None) -> list[dict[str, Any]]:
    stride = -(-len(by_epoch) // _MOST_EPOCHS_SHOWN)
    counted_back = enumerate(by_epoch, 1 - len(by_epoch))
    return [entry for place, entry in counted_back if place % stride == 0 or entry["epoch"] == chosen]
