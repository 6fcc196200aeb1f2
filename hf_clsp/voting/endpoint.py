"""A model on any server that speaks OpenAI's chat protocol."""

import base64
import io
import json
import os
import re
import threading
import time
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from huggingface_hub import InferenceClient, constants
from huggingface_hub.errors import HfHubHTTPError, InferenceTimeoutError

from hf_clsp.core.digests import digest
from hf_clsp.core.errors import InputError, cause, listing, option
from hf_clsp.hub.retries import httpx
from hf_clsp.runtime.messages import logger
from hf_clsp.voting.asking import Items, Keep, Reply
from hf_clsp.voting.question import Question

KEY_VARIABLE = "OPENAI_API_KEY"
# Given no key at all, the client would send the Hub's token.
_NO_KEY = "none"
_SHORTEST_SECRET = 8
_PATH = "/chat/completions"
_TIMEOUT = _LONGEST_WAIT = 600
_WAITS: tuple[float, ...] = (1, 2, 4, 8, 16)
_MOST_TRIES_WHEN_LIMITED = 30
_MOST_REJECTIONS_IN_A_ROW = 20
_MOST_EARLY_CRASHES = 2
_LONGEST_SIDE = 1024
_REJECTED = (400, 413, 422, 501)
_ABOUT_THE_ROW = re.compile(r"context|too (long|large)|content.?(filter|policy|management)", re.IGNORECASE)
_NO_SUCH_MODEL = re.compile(r"model.*(not found|not exist)|(unknown|invalid|not a valid) model", re.IGNORECASE)
# The settings that a server may refuse, in the order in which they are given up, and how it would name them.
_OPTIONAL = {"response_format": r"response.?format|json|schema|grammar|structured", "temperature": "temperature"}


class _Verbatim(dict[str, Any]):
    """The client rewrites a `response_format` whose type it can `get` into TGI's dialect, which OpenAI refuses."""

    def get(self, key: str, default: Any = None) -> Any:
        return default


class _Rejected(Exception):
    """The server will not answer the request as it is."""


class Endpoint:
    """Errors are raised `from None`, since the client's own may quote the key."""

    def __init__(self, url: str, model: str, question: Question, concurrency: int, max_tokens: int | None) -> None:
        url, key = _chat_url(url), os.environ.get(KEY_VARIABLE, "").strip()
        if not re.fullmatch(r"[!-~]*", key):
            raise InputError(f"{KEY_VARIABLE} holds a space or another character that no key has. Set it again.")
        self._place, _, query = url.partition("?")
        self._secrets = [each for each in (key, *dict(parse_qsl(query)).values()) if len(each) >= _SHORTEST_SECRET]
        self._client = InferenceClient(base_url=url, api_key=key or _NO_KEY, timeout=_TIMEOUT)
        self._has_key, self._question, self._concurrency = bool(key), question, concurrency
        self._required: dict[str, Any] = {"model": model, "max_tokens": max_tokens}
        self._optional: dict[str, Any] = {"response_format": _one_of(question.classes), "temperature": 0}
        self._has_answered, self._rejections, self._early_crashes, self._resume_at = False, 0, 0, 0.0
        self._stopping = threading.Event()
        # The address stays out of the card: it may be a private one.
        self.facts = {"model": model, "kind": "chat model on a server", "prompt": question.prompt()}
        self.cache_key = digest(self._place, model, question.prompt(), question.classes, max_tokens)

    def ask(self, items: Items, keep: Keep, *, is_resumed: bool) -> None:
        """Rows go one at a time until the first answer, so that a wrong key or setting costs one request."""
        if constants.is_offline_mode():
            raise InputError("HF_HUB_OFFLINE is set, and the client then sends nothing to any server. Unset it.")
        logger.info(f"Asking {self._required['model']!r} at {self._place}, {self._concurrency} rows at a time.")
        taking = threading.Lock()

        def ask_next() -> bool:
            with taking:
                found = None if self._stopping.is_set() else next(items, None)
            if found:
                keep(found[0], self._reply(found[1], is_resumed))
            return bool(found)

        def work() -> None:
            while ask_next():
                pass

        while not self._has_answered and ask_next():
            pass
        with ThreadPoolExecutor(self._concurrency) as pool:
            try:
                done, _ = wait([pool.submit(work) for _ in range(self._concurrency)], return_when=FIRST_EXCEPTION)
                for worker in done:
                    worker.result()
            finally:
                # Requests that are on their way are paid for, so the pool waits for their answers.
                self._stopping.set()

    def _reply(self, item: Any, is_resumed: bool) -> Reply:
        """Until a server has answered, a rejection may be about a setting or the model, and afterwards only the row."""
        messages, settings = [{"role": "user", "content": self._content(item)}], dict(self._optional)
        said = ""
        while True:
            try:
                reply = self._with_retries(messages, settings)
            except _Rejected as rejection:
                said = str(rejection)
            else:
                if dropped := self._optional.keys() - settings.keys():
                    logger.info(f"The server answers only without {listing(sorted(dropped))} ({said}). Going on so.")
                self._optional, self._has_answered, self._rejections = settings, True, 0
                return reply
            named = _setting_named_in(said, settings)
            if self._has_answered or (_ABOUT_THE_ROW.search(said) and not named) or (is_resumed and not settings):
                self._rejections += 1
                if self._rejections >= _MOST_REJECTIONS_IN_A_ROW:
                    raise self._failure(f"rejected {_MOST_REJECTIONS_IN_A_ROW} rows, one after the other ({said}).")
                return Reply(f"(rejected: {said})", is_final=False)
            if not settings:
                raise self._failure(f"rejects the request ({said}). Check {option('model')}.")
            del settings[named or next(iter(settings))]

    def _content(self, item: Any) -> Any:
        if isinstance(item, str):
            return self._question.prompt(item)
        # Made anew, a picture has no metadata, such as the place where it was taken.
        item.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
        item.save(picture := io.BytesIO(), "JPEG", quality=90)
        url = f"data:image/jpeg;base64,{base64.b64encode(picture.getvalue()).decode()}"
        return [{"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": self._question.prompt()}]

    def _with_retries(self, messages: list[Any], settings: dict[str, Any]) -> Reply:
        waits, limited = iter(_WAITS), 0
        while self._pause():
            try:
                return self._request(messages, settings)
            except HfHubHTTPError as error:
                response = error.response
                problem, asked_for = self._passing_problem(response), _seconds_in(response.headers.get("Retry-After"))
                limited += (is_limited := response.status_code == 429)
            except (httpx.RequestError, InferenceTimeoutError) as error:
                problem, asked_for, is_limited = self._clean(cause(error.__cause__ or error)), None, False
                if isinstance(error, httpx.ConnectError) and not self._has_answered:
                    raise self._failure(f"cannot be reached ({problem}). Check {option('endpoint')}.") from None
            seconds = next(waits, None) if not is_limited else _WAITS[min(limited, len(_WAITS)) - 1]
            if seconds is None or limited > _MOST_TRIES_WHEN_LIMITED:
                raise self._failure(f"keeps failing ({problem}). Try again later.")
            if (seconds := seconds if asked_for is None else asked_for) > _LONGEST_WAIT:
                raise self._failure(f"asks for a pause of {seconds:,.0f} s ({problem}). Try again then.")
            if (now := time.monotonic()) >= self._resume_at:
                logger.warning(f"The server did not answer ({problem}). Trying again in {seconds:.3g} s.")
            self._resume_at = max(self._resume_at, now + seconds)
        raise InterruptedError

    def _pause(self) -> bool:
        """When one request has to wait, all do. False if the run has been stopped."""
        while (left := self._resume_at - time.monotonic()) > 0 and not self._stopping.wait(left):
            pass
        return not self._stopping.is_set()

    def _request(self, messages: list[Any], settings: dict[str, Any]) -> Reply:
        try:
            output = self._client.chat_completion(messages, **self._required, **settings)
            message, usage = output.choices[0].message, output.get("usage") or {}
            content = message.content or message.get("refusal") or ""
            text = content if isinstance(content, str) else "".join(part.get("text") or "" for part in content)
        except HfHubHTTPError:
            # That for status 400 is a ValueError too.
            raise
        except (AttributeError, IndexError, TypeError, ValueError):
            raise self._failure(f"answers with no chat completion. Check {option('endpoint')}.") from None
        return Reply(self._clean(text), usage.get("prompt_tokens") or 0, usage.get("completion_tokens") or 0)

    def _passing_problem(self, response: Any) -> str:
        """What the server said, if that may pass. Any other failure is raised."""
        status, body = response.status_code, self._clean(_body_of(response))
        said = f"HTTP {status}: {_message_in(body) or response.reason_phrase:.200}"
        if status in (401, 403):
            # Some servers quote a part of the key, so their words are left out.
            advice = f"Check {KEY_VARIABLE}, and that it may use this model" if self._has_key else f"Set {KEY_VARIABLE}"
            raise self._failure(f"refuses access (HTTP {status}). {advice}.") from None
        if status == 402 or "insufficient_quota" in body:
            raise self._failure(f"says that the account has no credit left ({said}).") from None
        if status == 404 or _NO_SUCH_MODEL.search(said):
            advice = f"Check {option('model')} and {option('endpoint')}, which often ends in /v1"
            raise self._failure(f"does not have {self._required['model']!r} ({said}). {advice}.") from None
        # Some servers have no better word than 500 for a wrong model or setting.
        self._early_crashes += (is_early_crash := status == 500 and not self._has_answered)
        if status in _REJECTED or (is_early_crash and self._early_crashes > _MOST_EARLY_CRASHES):
            raise _Rejected(said) from None
        if status < 500 and status not in (408, 409, 429):
            raise self._failure(f"rejects the request ({said}).") from None
        return said

    def _clean(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "(hidden)")
        return text

    def _failure(self, what: str) -> InputError:
        kept = " The answers so far are cached, and the same command goes on from there." * self._has_answered
        return InputError(f"The server at {self._place} {what}{kept}")


def _setting_named_in(said: str, settings: dict[str, Any]) -> str | None:
    return next((name for name in settings if re.search(_OPTIONAL[name], said, re.IGNORECASE)), None)


def _chat_url(endpoint: str) -> str:
    """The messages do not quote the address, which may hold a password."""
    try:
        parts = urlsplit(endpoint.strip())
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        raise InputError(f"{option('endpoint')} must be an address such as http://localhost:8000/v1.")
    if "@" in parts.netloc:
        raise InputError(f"{option('endpoint')} must hold no user name or password. Put the key in {KEY_VARIABLE}.")
    path = parts.path.rstrip("/").removesuffix(_PATH) or "/v1"
    return parts._replace(path=path + _PATH, fragment="").geturl()


def _one_of(classes: list[str]) -> _Verbatim:
    label = {"type": "string", "enum": classes}
    schema = {"type": "object", "properties": {"label": label}, "required": ["label"], "additionalProperties": False}
    return _Verbatim(type="json_schema", json_schema={"name": "classification", "strict": True, "schema": schema})


def _body_of(response: Any) -> str:
    try:
        return response.text
    except httpx.ResponseNotRead:
        return ""


def _message_in(body: str) -> str:
    """Servers nest their words in different ways."""
    found: Any = body
    with suppress(ValueError):
        found = json.loads(body)
    while isinstance(found, dict) and (inner := found.get("error") or found.get("message") or found.get("detail")):
        found = inner
    return "".join(filter(str.isprintable, " ".join(str(found).split()))).rstrip(".")


def _seconds_in(retry_after: str | None) -> float | None:
    """The header gives seconds, or a date."""
    with suppress(ValueError):
        return max(0, float(retry_after or ""))
    with suppress(ValueError):
        return max(0, parsedate_to_datetime(retry_after or "").timestamp() - time.time())
    return None
