"""Each tool's export in the forms that its own source or documentation gives."""

import json
import zipfile

import pytest

import hf_clsp
from hf_clsp import InputError
from hf_clsp.dataset.label_copies import columns_that_spell_labels
from hf_clsp.dataset.texts import find_text_column
from tests.sources.reading import features_of, named_votes, read
from tests.support.data import named_labels, named_sets, written


def text_of(train):
    return find_text_column(train, None, columns_that_spell_labels({"train": train}), eager=True)


def choice(*labels, question="pet", **more):
    return {"from_name": question, "to_name": "text", "type": "choices", "value": {"choices": list(labels)}} | more


def annotation(by, *results, cancelled=False):
    return {"completed_by": by, "result": list(results), "was_cancelled": cancelled, "lead_time": 2.5}


def task(number, *annotations, **more):
    data = {"text": f"Pet number {number}", "size": 1.5 * number, "id": 9}
    return {
        "id": number,
        "annotations": list(annotations),
        "data": data,
        "meta": {},
        "total_annotations": number,
    } | more


def test_label_studio_tasks(capsys):
    remark = {"from_name": "why", "type": "textarea", "value": {"text": ["It purrs"]}}
    tasks = [
        task(1, annotation(1, choice("cat", "dog"), remark), annotation(2, choice("emu"), cancelled=True)),
        task(2, annotation({"id": 2, "email": "bo@example.org"}, choice("dog"))),
        task(3, annotation(1, cancelled=True), drafts=[annotation(1, choice("fox"))]),
        task(4),
    ]
    train = hf_clsp.load(written("t.json", json.dumps(tasks)))["train"]
    assert named_votes(train) == ["1:cat 1:dog", "bo@example.org:dog", "", ""]
    assert named_sets(train)[2:] == [["cat", "dog"]] * 2
    assert "read as Label Studio writes them" in capsys.readouterr().err
    assert (text_of(train), train["data.id"][0]) == ("text", 9)
    assert features_of(train.remove_columns("text")) == ["size"]


def test_label_studio_questions_taxonomies_and_spans():
    taxonomy = {"from_name": "kind", "type": "taxonomy", "value": {"taxonomy": [["bird", "emu"], ["fish"]]}}
    tasks = [task(1, annotation(1, choice("cat"), taxonomy))]
    with pytest.raises(InputError, match=r"answers to 'pet', 'kind'\. Choose one with --candidates-column"):
        read(tasks)
    assert named_votes(read(tasks, candidates_column="kind")) == ["1:emu 1:fish"]
    span = {"from_name": "ner", "type": "labels", "value": {"start": 0, "end": 3, "labels": ["PET"]}}
    with pytest.raises(InputError, match="Spans, boxes and free text cannot be read"):
        read([task(1, annotation(1, span))])


def test_label_studio_predictions_count_only_when_asked_for():
    prediction = {"model_version": "v1", "score": 0.75, "result": [choice("emu")]}
    tasks = [task(1, annotation(1, choice("cat")), predictions=[prediction]), task(2, predictions=[7])]
    assert named_votes(read(tasks, votes=True)) == ["1:cat", ""]
    assert named_votes(read(tasks, votes=True, top_k=1)) == named_votes(read(tasks, any_labels=True))
    assert named_votes(read(tasks, any_labels=True)) == ["1:cat v1:emu=0.75", ""]


@pytest.mark.parametrize("question", ["label", "pet"])
def test_label_studio_json_min(question):
    answers = [(1, 1, "cat"), (1, 2, {"choices": ["cat", "dog"]}), (2, 1, "dog"), (3, None, None)]
    records = [
        {
            "size": 0.5 * n,
            "site": "north",
            "id": n,
            question: pet,
            "annotator": by,
            "annotation_id": k,
            "lead_time": 1.5 + k,
        }
        for k, (n, by, pet) in enumerate(answers)
    ]
    train = read(records)
    assert named_votes(train) == ["1:cat 2:cat 2:dog", "1:dog", ""]
    assert "label" not in train.column_names
    assert features_of(read([records[0], records[2]], candidates_column=question)) == ["size"]


def test_prodigy():
    def record(item, session, answer, **more):
        return {"text": f"Pet {item}", "_input_hash": item, "_session_id": session, "answer": answer} | more

    choices = [
        record(1, "ann", "accept", accept=["cat", "dog"]),
        record(2, "ann", "ignore", accept=["fox"]),
        record(1, "bo", "reject", accept=["emu"]),
        record(2, "bo", "accept", accept=["dog"]),
        record(3, "bo", "accept", accept=[]),
    ]
    assert named_votes(train := read(choices)) == ["ann:cat ann:dog", "bo:dog", ""]
    assert named_sets(train)[2] == ["cat", "dog"]
    numbered = [{"id": 0, "text": "dog"}, {"id": 1, "text": "cat"}]
    assert named_votes(read([record(1, "ann", "accept", accept=[1], options=numbered)])) == ["ann:cat"]
    binary = [record(1, None, "accept", label="cat"), record(1, None, "reject", label="dog")]
    train = read([*binary, record(2, None, "accept", label="dog")])
    assert named_votes(train) == ["cat", "dog"]
    assert "label" not in train.column_names


@pytest.mark.parametrize(
    ("ending", "ann", "bo"),
    [
        ("csv", "id,text,label,Comments\n1,Purrs,cat#dog,\n2,Runs,,\n", "id,text,label,Comments\n2,Runs,emu,odd\n"),
        (
            "json",
            '[{"id": 1, "text": "Purrs", "label": ["cat", "dog"], "Comments": []}]',
            '[{"id": 2, "text": "Runs", "label": ["emu"], "Comments": ["odd"]}]',
        ),
    ],
)
def test_doccano_with_a_file_for_each_member(ending, ann, bo):
    with zipfile.ZipFile("export.zip", "w") as archive:
        for name, content in {"ann": ann, "bo": bo, "idle": ""}.items():
            archive.writestr(f"{name}.{ending}", content)
    assert named_votes(hf_clsp.load("export.zip")["train"]) == ["ann:cat ann:dog", "bo:emu"]


def test_argilla_flat():
    def record(values, statuses, suggestion):
        return {
            "id": "a",
            "prompt": f"Is this pet a {suggestion}?",
            "pet.responses": values,
            "pet.responses.users": values and ["u1", "u2"],
            "pet.responses.status": statuses,
            "why.responses": values and [f"It is {values[0]}", f"Surely {values[1]}"],
            "pet.suggestion": suggestion,
            "pet.suggestion.score": 0.5,
            "pet.suggestion.agent": "llm",
        }

    records = [record(["cat", "dog"], ["submitted", "discarded"], "dog"), record(None, None, "emu")]
    records.append(record(["emu", "cat"], ["draft", "submitted"], "cat"))
    assert named_votes(read(records)) == named_votes(read(records, candidates_column="pet")) == ["u1:cat", "", "u2:cat"]
    assert named_votes(train := read(records, any_labels=True))[:2] == ["llm:dog=0.5 u1:cat", "llm:emu=0.5"]
    assert text_of(train) == "prompt"


def test_argilla_nested_and_version_1():
    responses = [{"value": "cat", "user_id": "u1"}, {"value": "dog", "user_id": "u2"}]
    nested = {"id": "a", "fields": {"text": "Purrs"}, "metadata": {}, "suggestions": {}, "vectors": {}}
    train = read([nested | {"responses": {"pet": responses}}, nested | {"responses": {}}])
    assert (named_votes(train), text_of(train)) == (["u1:cat u2:dog", ""], "text")
    listed = [responses[0] | {"status": "submitted"}, responses[1] | {"status": "discarded"}]
    assert named_votes(read([{"text": "Purrs", "label": listed, "label-suggestion": None}] * 2)) == ["u1:cat"] * 2
    oldest = {"text": "Purrs", "prediction": None, "annotation": "cat", "annotation_agent": "ann"}
    assert named_votes(read([oldest | {"status": "Validated"}, oldest | {"status": "Discarded"}])) == ["ann:cat", ""]


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("Answer.pet,Answer.comment", ["cat|dog,", "emu,Too little pay for such a long task", "dog,"]),
        ("Answer.category.labels", ['"[""cat"",""dog""]"', '"[""emu""]"', '"[""dog""]"']),
        ("Answer.cat.on,Answer.dog.on", ["true,true", "true,false", "false,true"]),
        ("Answer.pet.cat,Answer.pet.dog", ["true,true", "true,false", "false,true"]),
        (
            "Answer.taskAnswers",
            [f'"[{{""pet"":{{""labels"":[{labels}]}}}}]"' for labels in ('""cat"",""dog""', '""emu""', '""dog""')],
        ),
        (
            "Answer.taskAnswers",
            [f'"[{{""pet"":{{""cat"":{cat},""dog"":true}}}}]"' for cat in ("true", "true", "false")],
        ),
    ],
)
def test_mturk(header, cells):
    rows = ["H1,W1,Approved,31,2.5,cat", "H1,W2,Rejected,4,2.5,cat", "H2,W2,Submitted,52,7.5,"]
    lines = [f"HITId,WorkerId,AssignmentStatus,WorkTimeInSeconds,Input.size,Input.gold,{header}"]
    train = read("\n".join(lines + [f"{row},{cell}" for row, cell in zip(rows, cells, strict=True)]))
    assert (named_votes(train), named_labels(train)) == (["W1:cat W1:dog", "W2:dog"], ["cat", None])
    assert features_of(train) == ["Input.size"]


def test_toloka():
    rows = [
        "INPUT:title\tINPUT:text\tOUTPUT:pet\tGOLDEN:pet\tASSIGNMENT:worker_id\tASSIGNMENT:status",
        "A\tPurrs\tcat\tcat\tw1\tAPPROVED",
        "A\tBarks\tdog\t\tw1\tAPPROVED",
        "\t\t\t\t\t",
        "A\tPurrs\tdog\tcat\tw2\tSUBMITTED",
        "A\tBarks\temu\t\tw3\tREJECTED",
    ]
    train = read("\n".join(rows))
    assert (named_votes(train), named_labels(train)) == (["w1:cat w2:dog", "w1:dog"], ["cat", None])
    assert text_of(train) == "INPUT:text"


def test_sagemaker():
    def record(number, metadata):
        return {"source": f"Pet number {number}", "pet": number, "pet-metadata": {"type": "groundtruth/x"} | metadata}

    single = [record(1, {"class-name": "cat", "confidence": 0.9}), record(0, {"class-name": "dog"})]
    train = read([*single, record(None, {"failure-reason": "expired"})])
    assert (named_votes(train), text_of(train)) == (["workers:cat", "workers:dog", ""], "source")
    several = [record([0, 2], {"class-map": {"0": "dog", "2": "emu"}}), record([1], {"class-map": {"1": "cat"}})]
    assert named_sets(read(several)) == [["dog", "emu"], ["cat"]]
    with pytest.raises(InputError, match="Spans and boxes cannot be read"):
        read([record({"annotations": [{"class_id": 0}]}, {"class-map": {"0": "dog"}})] * 2)


def test_pipelines():
    ranked = [[("cat", 0.7), ("dog", 0.2), ("emu", 0.1)], [("emu", 0.6), ("cat", 0.3), ("dog", 0.1)]]
    expected = ["model:cat=0.7 model:dog=0.2", "model:cat=0.3 model:emu=0.6"]
    lists = [[{"label": label, "score": score} for label, score in row] for row in ranked]
    zero_shot = [
        {"sequence": f"It is a {row[0][0]}", "labels": [*dict(row)], "scores": [*dict(row).values()]} for row in ranked
    ]
    for source in (lists, written("lists.json", json.dumps(lists)), zero_shot):
        assert named_votes(train := hf_clsp.load(source, top_k=2)["train"]) == expected
    assert text_of(train) == "sequence"
    train = read([row[0] for row in lists], top_k=1)
    assert named_votes(train) == ["model:cat=0.7", "model:emu=0.6"]
    assert named_votes(read([{"label": "LABEL_1", "score": 0.5}] * 2, top_k=1, classes="a,b")) == ["model:b=0.5"] * 2
    assert "label" not in train.column_names
