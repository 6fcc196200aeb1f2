"""Each tool's export in the forms that its own source or documentation gives."""

import json
import zipfile

import pandas as pd
import PIL.Image
import pytest

import hf_clsp
from hf_clsp import InputError
from hf_clsp.dataset.label_copies import columns_that_spell_labels
from hf_clsp.dataset.texts import find_text_column
from tests.sources.reading import features_of, named_votes, read
from tests.support.data import image_bytes, named_labels, named_sets, pictures, written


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
    train = read([nested | {"responses": {"pet": responses}}, nested | {"id": "b", "responses": {}}])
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


def test_label_studio_paths_keep_their_last_steps_unless_those_clash():
    def tasks(*answers):
        return [task(number, annotation(1, choice(*paths))) for number, paths in enumerate(answers)]

    nested = tasks([["pet"], ["pet", "cat"]], [["pet", "dog"]], [["pet"]], [["fish"]])
    assert named_sets(read(nested)) == [["cat"], ["dog"], ["cat", "dog"], ["fish"]]
    assert named_sets(read(nested, classes="cat,dog,fish")) == named_sets(read(nested))
    assert named_sets(read(nested, classes="pet,fish")) == [["pet"]] * 3 + [["fish"]]
    assert named_sets(read(nested, classes="pet / cat,pet / dog,fish"))[2] == ["pet / cat", "pet / dog"]
    assert named_sets(read(tasks([["pet", "other"]], [["other"]]))) == [["pet / other"], ["other"]]


def test_label_studio_ground_truth_is_the_true_label_and_no_vote():
    marked = annotation(9, choice("emu")) | {"ground_truth": True}
    train = read([task(1, annotation(1, choice("cat")), marked), task(2, annotation(1, choice("dog")))])
    assert (named_votes(train), named_labels(train)) == (["1:cat", "1:dog"], ["emu", None])
    assert features_of(train.remove_columns("text")) == ["size"]
    assert named_votes(read([task(1, marked)])) == ["9:emu"]


@pytest.mark.parametrize("served", ["/data/upload/3/0a1b2c3d-{}", "/data/local-files/?d=photos/{}"])
def test_label_studio_pictures_with_an_answer_for_each(served):
    names = ["a.png", "b.png", "c.png"]
    for name, image in zip(names, image_bytes(pictures(3)), strict=True):
        written(f"photos/{name}", image)
    answers = annotation(1, choice("cat", item_index=0), choice("dog", item_index=2), choice("ok", question="album"))
    data = {"images": list(map(served.format, names))}
    records = [task(1, answers, annotation(2, choice("emu", item_index=0)), data=data)]
    train = read(records, candidates_column="pet")
    assert named_votes(train) == ["1:cat 2:emu", "", "1:dog"]
    assert [image.tobytes() for image in train["image"]] == [PIL.Image.open(f"photos/{n}").tobytes() for n in names]
    assert named_votes(read(records, candidates_column="album")) == ["1:ok"]


def test_label_studio_exports_that_overlap_and_a_file_for_each_task():
    first, second = annotation(1, choice("cat")), annotation(2, choice("dog"))
    written("both/monday.json", json.dumps([task(1, first), task(2, second)]))
    written("both/friday.json", json.dumps([task(1, first, second), task(2, first, data={"text": "Another project"})]))
    assert named_votes(hf_clsp.load("both")["train"]) == ["1:cat 2:dog", "1:cat", "2:dog"]
    for number in (1, 2):
        written(f"bucket/{number}.json", json.dumps(task(number, first)))
    assert named_votes(hf_clsp.load("bucket")["train"]) == ["1:cat"] * 2


def test_people_who_each_run_their_own_label_studio():
    for name, pet in [("ann", "cat"), ("bo", "dog")]:
        written(f"own/{name}.csv", f"annotation_id,annotator,pet,id,lead_time\n1,1,{pet},1,2.5\n2,1,emu,2,1.5\n")
    assert named_votes(hf_clsp.load("own")["train"]) == ["ann:cat bo:dog", "ann:emu bo:emu"]


def test_prodigy_tasks_whose_hashes_collide_and_answers_of_no():
    def record(text, label, answer):
        return {"text": text, "label": label, "_input_hash": 7, "_task_hash": 8, "answer": answer}

    records = [record("Purrs", "cat", "accept"), record("Runs", "cat", "reject"), record("Hums", "cat", "ignore")]
    hf_clsp.export(read(records[:2]), "back.csv")
    assert named_votes(hf_clsp.load("back.csv")["train"]) == ["cat", "not cat"]
    assert named_votes(read(records)) == ["cat", "not cat", ""]
    records += [record("Runs", "emu", "reject"), record("Swims", "emu", "reject")]
    assert named_votes(read(records, classes="cat,dog,emu")) == ["cat", "dog", "", "cat dog"]


@pytest.mark.parametrize("options", [{"any_labels": True}, {"votes": True, "top_k": 1}])
@pytest.mark.parametrize("nothing", [None, {}, {"pet": None}, {"pet": {"value": None, "score": None, "agent": None}}])
def test_argilla_suggestions_that_are_null(options, nothing):
    def nested(name, suggestions):
        responses = {"pet": [{"value": "cat", "user_id": "u1"}]}
        return {"id": name, "fields": {"text": name}, "responses": responses, "suggestions": suggestions}

    def flat(name, *suggestion):
        keys = ["pet.suggestion", "pet.suggestion.score", "pet.suggestion.agent"]
        return {"id": name, "pet.responses": ["cat"], "pet.responses.users": ["u1"], **dict(zip(keys, suggestion))}  # noqa: B905

    suggested = {"pet": {"value": "dog", "score": 0.5, "agent": "llm"}}
    unscored = {"pet": {"value": "dog", "score": None, "agent": "llm"}}
    for records in (
        [nested("a", nothing), nested("b", suggested), nested("c", unscored)],
        [flat("a", None, None, None), flat("b", "dog", 0.5, "llm"), flat("c", "dog", None, "llm")],
    ):
        assert named_votes(read(records, **options)) == ["u1:cat", "llm:dog=0.5 u1:cat", "llm:dog u1:cat"]
        assert named_votes(read(records[:1], any_labels=True)) == ["u1:cat"]
        assert named_votes(read(pd.DataFrame(records).to_csv(index=False), **options))[0] == "u1:cat"


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("Answer.option1.cat,Answer.option2.dog", ["true,false", "false,true"]),
        ("Answer.cat.cat,Answer.dog.dog,Answer.comment", ["True,False,", "False,True,Fine"]),
        ("Answer.cat,Answer.dog", ["TRUE,FALSE", "FALSE,TRUE"]),
        (
            "Answer.taskAnswers",
            [
                f'"[{{""a"":{{""cat"":{cat}}},""dog"":{{""on"":{dog}}}}}]"'
                for cat, dog in [("true", "false"), ("false", "true")]
            ],
        ),
    ],
)
def test_mturk_radio_groups(header, cells):
    train = read(f"HITId,WorkerId,Input.label,{header}\nH1,W1,left,{cells[0]}\nH2,W1,right,{cells[1]}\n")
    assert (named_votes(train), "label" in train.column_names) == (["W1:cat", "W1:dog"], False)


def test_crowdflower_test_questions_give_true_labels():
    text = "_unit_id,_tainted,_worker_id,_trust,pet,size,pet_gold\n1,false,7,0.9,cat,1.5,cat\n2,false,7,0.9,dog,2.5,\n"
    train = read(text + "2,true,8,0.1,emu,2.5,\n")
    assert (named_votes(train), named_labels(train)) == (["7:cat", "7:dog"], ["cat", None])
    assert features_of(train) == ["size"]


def test_chat_completions_that_failed_or_answer_in_json():
    def line(number, content):
        body = {"model": "m", "choices": [{"message": {"content": content}}]}
        return {"custom_id": f"row-{number}", "response": {"status_code": 200, "body": body}, "error": None}

    answers = ["cat", '```json\n{"label": "dog", "confidence": 0.5}\n```', '{"pet": "cat"}', None]
    failed = [{"custom_id": "x", "response": None}, {"custom_id": "y", "response": {"body": {"error": {"code": 1}}}}]
    assert named_votes(read([*map(line, range(4), answers), *failed])) == ["m:cat", "m:dog", "m:cat", "", "", ""]


@pytest.mark.parametrize("options", [{}, {"votes": True}])
def test_wrench(options):
    rules = [[-1, 1, 1], [0, -1, 1], [-1, -1, -1]]
    rows = {str(n): {"label": n % 2, "weak_labels": each, "data": {"text": f"Pet {n}"}} for n, each in enumerate(rules)}
    for name, content in {"train": rows, "test": rows, "label": {"1": "cat", "0": "dog"}}.items():
        written(f"pets/{name}.json", json.dumps(content))
    train = hf_clsp.load("pets", **options)["train"]
    assert named_votes(train) == ["lf_1:cat lf_2:cat", "lf_0:dog lf_2:cat", ""]
    assert (named_labels(train), text_of(train)) == (["dog", "cat", "dog"], "text")
