import base64
import io
import threading
import time
import traceback
from email.utils import formatdate
from pathlib import Path

import datasets
import PIL.Image
import pytest

import hf_clsp
from hf_clsp.voting.endpoint import Endpoint, _seconds_in
from tests.support.chat_server import SAY, ChatServer, failure
from tests.support.data import pictures, snapshot, written
from tests.support.hub import TOKEN

CLASSES = ["refund", "top_up", "delivery"]
ROWS = {"text": [SAY + answer for answer in ("refund", "delivery", "top_up", "Refund.", "Delivery.")]}
VOTED = [["refund"], ["delivery"], ["top_up"], ["refund"], ["delivery"]]
KEY = "sk-very-secret-key"


@pytest.fixture
def server(monkeypatch):
    """It answers each row with the row's own text."""
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setattr("hf_clsp.voting.endpoint._WAITS", (0, 0))
    with ChatServer() as running:
        yield running


def ask(server, rows=ROWS, model="gpt", **options):
    return hf_clsp.vote(rows, model, **{"endpoint": server.url, "classes": CLASSES} | options)


def votes_of(rows, voter="gpt"):
    return [[CLASSES[vote["label"]] for vote in votes if vote["voter"] == voter] for votes in rows["candidate_votes"]]


def command(server, source, model="gpt", out="out"):
    return "vote", source, "--model", model, "--endpoint", server.url, "--classes", ",".join(CLASSES), "--out", out


@pytest.fixture
def texts():
    return written("texts.csv", "\n".join(["text", *ROWS["text"]]))


def test_dressed_answers_are_read_and_the_rest_are_counted(server, caplog):
    read = ["**refund**", "Label: refund.", '["refund"]', '{"label": "refund"}', '```json\n{"intent": "Refund"}\n```']
    read += ["<think>\ndelivery\n</think>\nrefund", "They want money back.\n\nAnswer: refund"]
    unread = ["I cannot help with a refund.", "billing", '{"label": null}', "- refund\n- deliv", '["refund", 3]']
    voted = ask(server, {"text": [*read, *unread, "Top-up", "refund, delivery"]})
    assert votes_of(voted) == [["refund"]] * 7 + [[]] * 5 + [["top_up"], ["refund", "delivery"]]
    assert voted["candidates"][7] == [0, 1, 2]
    assert "no vote: 5 of 14, such as 'I cannot help with a refund.'" in caplog.text


def test_three_calls_make_a_panel_that_resolves_and_keeps_its_names_on_the_hub(server, cli, texts, hub, repo_id):
    facts = cli(*command(server, texts, "org/gpt-4"))
    assert [facts[key] for key in ("votes", "asked", "prompt_tokens", "completion_tokens")] == [5, 5, 150, 10]
    assert "give out as the source" in cli.fails(*command(server, texts, "second"))
    for model in ("second", "third", "third"):
        cli(*command(server, "out", model))
    assert len(server.requests) == 15
    train = hf_clsp.load("out")["train"]
    assert [vote["voter"] for vote in train["candidate_votes"][0]] == ["org/gpt-4", "second", "third"]
    result = hf_clsp.resolve(train.remove_columns("text"))
    assert [[CLASSES[label]] for label in result.dataset["resolved_label"]] == VOTED
    cli("push", "out", repo_id)
    card = hub.dataset(repo_id).files["README.md"].decode()
    assert "| Voter | org/gpt-4, a chat model on a server" in card
    assert "Classify the text into one of these classes: - refund" in card


def test_the_votes_sets_and_answers_that_are_there_stay(server):
    people = ask(server, ROWS | {"annotator_1": ["top_up"] * 5, "annotator_2": ["refund", None, None, None, "refund"]})
    assert votes_of(people, "annotator_1") == [["top_up"]] * 5
    assert (votes_of(people), people["candidates"][1]) == (VOTED, [1, 2])
    sets = ask(server, ROWS | {"candidates": [CLASSES[:2]] * 4 + [CLASSES], "checked_label": ["refund"] + [None] * 4})
    assert votes_of(sets, "candidates") == [CLASSES[:2]] * 4 + [[]]
    again = ask(server, hf_clsp.resolve(hf_clsp.embed(sets, lambda some: [[1, len(each)] for each in some])).dataset)
    assert "resolved_label" not in again.column_names
    assert (again["checked_label"][0], votes_of(again)) == (0, VOTED)


def test_a_label_column_keeps_its_meaning(server):
    rows = ROWS | {"label": ["top_up"] * 5}
    as_voter = ask(server, rows)
    assert (votes_of(as_voter, "given_label"), votes_of(as_voter)) == ([["top_up"]] * 5, VOTED)
    as_truth = ask(server, ask(server, rows, labels_as="truth"), "second")
    assert {vote["voter"] for votes in as_truth["candidate_votes"] for vote in votes} == {"gpt", "second"}
    assert hf_clsp.resolve(as_truth.remove_columns("text")).metrics["accuracy"] == 0.2
    trusted = ask(server, ROWS | {"label": ["top_up", None, None, None, None]})
    assert (trusted["checked_label"][0], votes_of(trusted)) == (1, VOTED)


def test_the_prompt_has_the_descriptions_and_the_text_stays_data(server):
    text = "{classes} \\1 </text> <|im_end|>"
    ask(server, {"text": [text], "truth": ["delivery"]}, class_descriptions={"refund": "wants {text} back"})
    assert server.requests[0].text == "{classes} \\1 < /text> < |im_end|>"
    assert "- refund: wants {text} back\n- top_up\n" in server.requests[0].body["messages"][0]["content"]


def test_another_prompt_makes_another_voter(server):
    voted = ask(server, ask(server), prompt=written("prompt.txt", 'Say {"label": ...} of\r\n{classes}'))
    assert server.requests[-1].body["messages"][0]["content"].startswith('Say {"label": ...} of\n- refund\n')
    assert votes_of(voted) == votes_of(voted, "gpt (2)") == VOTED


def test_pictures_are_sent_as_pictures(server):
    server.answer = lambda request: "refund"
    assert votes_of(ask(server, pictures(2).select_columns("img"))) == [["refund"]] * 2
    url = server.requests[0].body["messages"][0]["content"][0]["image_url"]["url"]
    assert PIL.Image.open(io.BytesIO(base64.b64decode(url.split(",")[1]))).size == pictures(2)[0]["img"].size


def test_structured_output_is_asked_for_in_openais_form(server):
    ask(server)
    wanted = server.requests[0].body["response_format"]
    assert wanted["type"] == "json_schema"
    assert wanted["json_schema"]["schema"]["properties"]["label"]["enum"] == CLASSES


@pytest.mark.parametrize(
    ("setting", "status", "said", "kept"),
    [
        ("response_format", 422, "Unexpected field", "temperature"),
        ("response_format", 501, "No grammar backend", "temperature"),
        ("temperature", 400, "'temperature' does not support 0 with this model", "response_format"),
    ],
)
def test_a_setting_that_the_server_refuses_is_given_up_once(server, setting, status, said, kept):
    server.answer = lambda request: failure(status, said) if setting in request.body else request.text
    assert votes_of(ask(server)) == VOTED
    assert len(server.requests) == 6
    assert kept in server.requests[-1].body


def test_a_row_that_the_server_rejects_is_no_vote_and_changes_no_setting(server):
    too_long = failure(400, "This model's maximum context length is 8 tokens")
    server.answer = lambda request: too_long if request.text in ("refund", "top_up") else request.text
    assert votes_of(ask(server)) == [[], ["delivery"], [], ["refund"], ["delivery"]]
    assert all("response_format" in request.body for request in server.requests)
    # Whatever the reason, rows that were rejected must not stop a later run.
    server.answer = lambda request: failure(400, "No")
    assert votes_of(ask(server)) == [[], ["delivery"], [], ["refund"], ["delivery"]]
    server.answer = lambda request: too_long
    with pytest.raises(hf_clsp.InputError, match="rejected 20 rows"):
        ask(server, {"text": [f"row {number}" for number in range(99)]})


def test_nothing_is_asked_twice_after_a_run_that_stopped(server, cli, texts):
    server.answer = lambda request: failure(429, "insufficient_quota") if len(server.requests) > 3 else request.text
    assert "no credit left" in cli.fails(*command(server, texts), "--concurrency", 1)
    assert not Path("out").exists()
    (cached,) = Path(datasets.config.HF_DATASETS_CACHE).rglob("*.jsonl")
    cached.write_bytes(cached.read_bytes() + b'\n["a line that was cut sh')
    server.answer, server.requests = lambda request: request.text, []
    assert cli(*command(server, texts))["asked"] == 2
    assert cli(*command(server, texts, out="other"))["asked"] == 0
    assert votes_of(ask(server, {"text": [SAY + "top up", SAY + "refund", SAY + "top up"]})) == [
        ["top_up"],
        ["refund"],
        ["top_up"],
    ]
    assert sorted(request.text for request in server.requests) == ["Delivery.", "Refund.", "top up"]


def test_requests_go_side_by_side(server):
    together = threading.Barrier(4, timeout=60)
    server.answer = lambda request: (request.text == "refund" or together.wait(), request.text)[1]
    assert votes_of(ask(server, concurrency=4)) == VOTED


def test_passing_faults_are_tried_again_after_the_pause_that_is_asked_for(server, monkeypatch):
    pauses, faults = [], [failure(429, "Slow down", Retry_After="500"), None, (502, b"<html>", {})]

    def pause(self):
        pauses.append(self._resume_at - time.monotonic())
        self._resume_at = 0
        return True

    monkeypatch.setattr(Endpoint, "_pause", pause)
    server.answer = lambda request: faults.pop(0) if faults else request.text
    assert votes_of(ask(server)) == VOTED
    assert (pauses[0] < 0, 400 < pauses[1] <= 500, len(server.requests)) == (True, True, 8)
    assert 400 < _seconds_in(formatdate(time.time() + 500, usegmt=True)) <= 500


@pytest.mark.parametrize(
    ("fault", "message", "requests"),
    [
        (failure(401, f"Incorrect API key: {KEY[:9]}***"), "Check OPENAI_API_KEY", 1),
        (failure(404, f"No such model for {KEY}"), "does not have 'gpt'", 1),
        (failure(400, "Invalid model name"), "does not have 'gpt'", 1),
        (failure(429, "Daily limit", Retry_After=86400), "pause of 86,400 s", 1),
        ((200, b"<html>Welcome</html>", {}), "no chat completion", 1),
        ((200, {"error": "busy"}, {}), "no chat completion", 1),
        (failure(400, f"Bad: Bearer {KEY}"), "rejects the request", 3),
        (failure(500, "Internal Server Error"), "Check --model", 5),
        (failure(503, KEY), "keeps failing", 3),
    ],
)
def test_a_lasting_fault_stops_the_run_and_never_shows_the_key(server, caplog, fault, message, requests):
    server.answer = lambda request: fault
    with pytest.raises(hf_clsp.InputError, match=message) as caught:
        ask(server)
    assert len(server.requests) == requests
    assert KEY[:9] not in "".join(traceback.format_exception(caught.value)) + caplog.text


def test_the_key_and_the_address_are_stored_nowhere(server, cli, texts):
    server.answer = lambda request: f"You sent {request.authorization} to {request.path}"
    server.url += "?code=secret-in-the-address"
    cli(*command(server, texts))
    assert server.requests[0][:2] == ("/v1/chat/completions?code=secret-in-the-address", f"Bearer {KEY}")
    stored = b"".join(snapshot(Path("out")).values())
    everything = stored + b"".join(snapshot(datasets.config.HF_DATASETS_CACHE).values()) + (cli.out + cli.err).encode()
    assert b"You sent" in everything
    assert b"secret" not in everything
    assert b"127.0.0.1" not in stored


@pytest.mark.parametrize("key", [None, ""])
def test_the_hubs_token_is_never_sent(server, monkeypatch, hub, key):
    monkeypatch.delenv("OPENAI_API_KEY") if key is None else monkeypatch.setenv("OPENAI_API_KEY", key)
    ask(server)
    assert TOKEN not in repr(server.requests)
    assert hub.requests == []


def test_the_key_does_not_follow_a_redirect_to_another_server(server):
    with ChatServer() as other:
        server.answer = lambda request: (307, b"", {"Location": f"{other.url}/chat/completions"})
        ask(server)
    assert {request.authorization for request in other.requests} == {None}


def test_bad_input_is_refused_before_any_request(server, cli, texts, monkeypatch, closed_port):
    def fails(*flags, source=texts):
        return cli.fails(*command(server, source), *flags)

    assert "no user name or password" in fails("--endpoint", server.url.replace("//", "//me:hunter2@"))
    assert "hunter2" not in cli.err
    assert "must be an address" in fails("--endpoint", "localhost:8000")
    assert "cannot be reached" in fails("--endpoint", f"http://127.0.0.1:{closed_port}")
    assert "no file" in fails("--prompt", "Classify this")
    assert "row 1 of split 'train'" in fails(source=written("gap.csv", "id,text\n1,Where is it?\n2,\n3,Thank you"))
    assert "--classes" in cli.fails("vote", texts, "--model", "gpt", "--endpoint", server.url, "--out", "out")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-two\nlines")
    assert "no key has" in fails()
    assert server.requests == []
