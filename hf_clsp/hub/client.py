"""Reach the Hub, and turn its client's failures into messages that say what to do."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import constants, errors, get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache

from hf_clsp.core.errors import InputError, cause
from hf_clsp.hub.retries import CONFLICTS, ErrorPage, httpx, with_retries

HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")
LOG_IN = "Run `hf auth login` or set HF_TOKEN"
# The Hub answers 403 both for a token without rights and for a full account, and only its message differs.
_QUOTA = re.compile(r"storage|quota|limit reached", re.IGNORECASE)
_FAILED_REQUESTS = (errors.HfHubHTTPError, httpx.TransportError)


def looks_like_hub_id(name: str) -> bool:
    """Whether `name` reads as owner/name, and not as a mistyped path, which must not reach the network."""
    return bool(HUB_ID.fullmatch(name)) and not Path(name).parent.exists()


@contextmanager
def hub_errors(action: str, *, when_offline: str = "Check the connection and try again.") -> Iterator[None]:
    """`action` completes "Cannot …", as in "load the encoder 'owner/name'"."""
    try:
        yield
    except (*_FAILED_REQUESTS, errors.LocalEntryNotFoundError, ConnectionError, RuntimeError) as error:
        # The client reports a failed download as a miss in its cache, and a failed upload as a RuntimeError.
        answer = error.__cause__ if isinstance(error, errors.LocalEntryNotFoundError | RuntimeError) else error
        if isinstance(error, RuntimeError) and not isinstance(answer, _FAILED_REQUESTS):
            raise
        if isinstance(answer, errors.HfHubHTTPError):
            raise InputError(f"Cannot {action}: {_explain(answer)}") from error
        if isinstance(answer, ErrorPage):
            raise InputError(
                f"Cannot {action}: the Hub answered with an error page ({answer}). Try again later."
            ) from error
        # Xet, through which large files go, gives the status only in its message.
        if isinstance(answer, ConnectionError) and (status := re.search(r"\(([45]\d\d) [A-Z]", str(answer))):
            raise InputError(f"Cannot {action}: {_explain_status(int(status[1]), cause(answer))}") from error
        if constants.is_offline_mode():
            raise InputError(f"Cannot {action}: it needs the Hub, and HF_HUB_OFFLINE is set. Unset it.") from error
        raise InputError(
            f"Cannot {action}: the Hub at {constants.ENDPOINT} could not be reached ({cause(answer or error)}). "
            f"{when_offline}"
        ) from error


def says_not_found(error: BaseException | None) -> bool:
    """A mirror's 404 lacks the Hub's own headers, and the libraries then report it as a lost connection."""
    while error is not None and not isinstance(error, errors.HfHubHTTPError):
        error = error.__cause__
    return error is not None and error.response.status_code == 404


def fetch_model_config(name: str, action: str, revision: str | None = None) -> tuple[Path, bool]:
    """The model's config.json in the cache, and whether the Hub can be reached for the rest."""
    cached = try_to_load_from_cache(name, "config.json", revision=revision)
    with hub_errors(action, when_offline="Check the connection, or name a local folder."):
        try:
            # Without a network this fails at once, where each download would retry aloud for half a minute.
            with_retries(lambda: get_hf_file_metadata(hf_hub_url(name, "config.json", revision=revision)))
        except (httpx.TransportError, errors.OfflineModeIsEnabled):
            if isinstance(cached, str):
                return Path(cached), False
            raise
        return Path(hf_hub_download(name, "config.json", revision=revision)), True


def _explain(error: errors.HfHubHTTPError) -> str:
    status, message = error.response.status_code, error.server_message or error.response.reason_phrase
    if isinstance(error, errors.GatedRepoError):
        return f"the repository is gated. Ask for access on its page. Then: {LOG_IN}."
    request = error.response.request
    is_reading = request.method in ("GET", "HEAD") and "/xet-write-token/" not in request.url.path
    if is_reading and status in (401, 403, 404) and not _QUOTA.search(message):
        return (
            f"the Hub does not have it, or does not show it to you ({_answer(status, message)}). Check the spelling. "
            f"If it is private: {LOG_IN}."
        )
    return _explain_status(status, message)


def _explain_status(status: int, message: str) -> str:
    answer = _answer(status, message)
    if status in (402, 403) and _QUOTA.search(message):
        return f"the account has reached a limit on the Hub ({answer}). Free some storage there, or raise the limit."
    if status in (401, 403):
        return f"the Hub refused the token ({answer}). {LOG_IN}, with a token that may write there."
    if status in CONFLICTS:
        return f"someone else changed the repository at every try ({answer}). Nothing was pushed. Try again."
    if status == 429:
        return f"the Hub limits how many requests you may make ({answer}). Try again later."
    return f"the Hub answered {answer}." + " Try again later." * (status >= 500 or status == 408)


def _answer(status: int, message: str) -> str:
    return f"HTTP {status}: {' '.join(message.split()).rstrip('.')}"
