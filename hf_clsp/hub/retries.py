"""Try again where the Hub's client does not.

Its `http_backoff` repeats one bare request, and `HfApi` uses it for files only. Creating a repository, reading its
state, validating a card and committing are each sent once, and after a conflict the commit must be made anew.
"""

import random
import re
from collections.abc import Callable
from time import sleep
from typing import TypeVar

from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError
from huggingface_hub.utils import parse_ratelimit_headers

from hf_clsp.runtime.messages import logger

try:
    from huggingface_hub.utils import httpx
except ImportError:
    # Older clients do not export their HTTP library, which is plain httpx.
    import httpx  # type: ignore[no-redef, import-not-found, unused-ignore]

Result = TypeVar("Result")

CONFLICTS = (409, 412)
_WAITS = (1, 2, 4, 8, 8)
_MOST_CONFLICTS = 20
# The Hub's rate limits are counted over five minutes.
_LONGEST_WAIT = 300
# The client tries these six times itself, and uploads too. It sends all else once, the commit among it.
_RETRIED_BY_THE_CLIENT = re.compile(r"/preupload/[^/]+$|\.git/info/lfs/")


class ErrorPage(ConnectionError):
    """A proxy before the Hub answered with a web page, on which the client failed before it looked at the status."""


def with_retries(attempt: Callable[[], Result], *, was_reached: bool = False) -> Result:
    """Unless the Hub `was_reached` just now, a refused connection means no network, and fails at once."""
    waits, conflicts = iter(_WAITS), 0
    while True:
        try:
            return attempt()
        except (ErrorPage, HfHubHTTPError, LocalEntryNotFoundError, httpx.TransportError) as error:
            failure = error.__cause__ if isinstance(error, LocalEntryNotFoundError) else error
            status = failure.response.status_code if isinstance(failure, HfHubHTTPError) else None
            if status in CONFLICTS and (conflicts := conflicts + 1) <= _MOST_CONFLICTS:
                logger.warning("Someone has just changed the repository. Trying again on top of that change.")
                # Unequal waits keep two runs from colliding again.
                sleep(random.SystemRandom().random())
                continue
            if not _may_pass(failure, was_reached) or (wait := next(waits, None)) is None:
                raise
            if (wait := max(wait, _wait_asked_for(failure))) > _LONGEST_WAIT:
                raise
            problem = f"answered HTTP {status}" if status else "did not answer properly"
            logger.warning(f"The Hub {problem}. Trying again in {wait} s.")
            sleep(wait)


def _may_pass(failure: BaseException | None, was_reached: bool) -> bool:
    if isinstance(failure, HfHubHTTPError):
        request, status = failure.response.request, failure.response.status_code
        is_passing = status in (408, 429) or status >= 500
    elif isinstance(failure, httpx.TransportError):
        request = failure.request
        is_passing = was_reached or not isinstance(failure, httpx.ConnectError | httpx.ConnectTimeout)
    else:
        return isinstance(failure, ErrorPage)
    return is_passing and request.method != "PUT" and not _RETRIED_BY_THE_CLIENT.search(request.url.path)


def _wait_asked_for(failure: BaseException | None) -> int:
    headers = failure.response.headers if isinstance(failure, HfHubHTTPError) else httpx.Headers()
    if (limit := parse_ratelimit_headers(headers)) and limit.remaining == 0:
        return limit.reset_in_seconds + 1
    return int(seconds) if (seconds := headers.get("Retry-After", "")).isdecimal() else 0
