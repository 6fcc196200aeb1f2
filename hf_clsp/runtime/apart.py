"""Keep faiss and torch in separate processes on macOS.

There the wheel of each brings its own OpenMP library, and a process that loads both crashes.
"""

import os
import pickle
import signal
import subprocess
import sys
import traceback
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar, cast

from hf_clsp.core.errors import InputError

Made = TypeVar("Made")


def libraries_clash() -> bool:
    return sys.platform == "darwin"


def torch_would_clash() -> bool:
    """Whether importing torch now would put it beside faiss."""
    return libraries_clash() and "faiss" in sys.modules and "torch" not in sys.modules


def require_room_for_torch() -> None:
    if torch_would_clash():
        raise InputError(
            "This step needs torch, and this process has loaded faiss. On macOS the two together crash Python. Save "
            "the data and continue in a new process, or leave out add_faiss_index and `import faiss`. If your faiss "
            "and torch share one OpenMP library, as those from conda do, `import torch` before this step."
        )


def made_apart(make: Callable[..., Made], *arguments: Any) -> Made:
    """`make(*arguments)` in a process of its own. Its methods can be called from here; values travel as pickles."""
    return cast(Made, _StandIn(make, arguments))


class _StandIn:
    def __init__(self, make: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        # `multiprocessing` would run the user's script again, with all that it imports.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        )
        weakref.finalize(self, _end, self._process, os.getpid())
        self._ask(make, *arguments)

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return partial(self._ask, method)

    def _ask(self, *request: Any) -> Any:
        process: Any = self._process
        try:
            pickle.dump(request, process.stdin)
            process.stdin.flush()
            answer = pickle.load(process.stdout)
        except (BrokenPipeError, EOFError, pickle.UnpicklingError) as error:
            raise ChildProcessError(
                f"The process that keeps faiss and torch apart ended with status {process.wait()}. "
                "It may have run out of memory."
            ) from error
        except KeyboardInterrupt:
            # Its late answer would otherwise be taken for that of the next request.
            process.kill()
            raise
        if isinstance(answer, Exception):
            raise answer
        return answer


def _end(process: Any, owner: int) -> None:
    if os.getpid() == owner:
        process.kill()
        with suppress(BrokenPipeError), process:
            pass


def _serve() -> None:
    """The first request makes the object, and each later one calls a method of it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    answers, made = os.fdopen(os.dup(1), "wb"), None
    # What a library prints must not get among the answers.
    os.dup2(2, 1)
    requests = os.fdopen(0, "rb")
    while requests.peek(1):
        called, *arguments = pickle.load(requests)
        try:
            if made is None:
                made, answer = called(*arguments), None
            else:
                answer = getattr(made, called)(*arguments)
        except Exception as error:
            error.add_note(traceback.format_exc())
            answer = error
        pickle.dump(answer, answers)
        answers.flush()


if __name__ == "__main__":
    _serve()
