"""Ask a model about each row only once: every answer is written to the cache as it arrives."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from datasets import Dataset
from filelock import FileLock, Timeout

from hf_clsp.core.columns import TRAIN
from hf_clsp.core.digests import digest
from hf_clsp.dataset.media import Medium
from hf_clsp.runtime.cache import cache_folder
from hf_clsp.runtime.messages import logger
from hf_clsp.runtime.progress import progress

# A model's words, or its score for each class.
Answer = str | list[float]


class Reply(NamedTuple):
    answer: Answer
    prompt_tokens: int = 0
    completion_tokens: int = 0
    # False for a request that the server rejected. That costs nothing, and may go well next time.
    is_final: bool = True


# Each text or picture, with the key under which its reply is handed in.
Items = Iterator[tuple[str, Any]]
Keep = Callable[[str, Reply], None]


class Model(Protocol):
    # What the card records: `model`, `kind`, and any `revision` and `prompt`.
    facts: dict[str, Any]
    # Differs whenever the answers might.
    cache_key: str

    def ask(self, items: Items, keep: Keep, *, is_resumed: bool) -> None:
        """Call `keep` with each reply, from any thread. A run `is_resumed` if this question was answered before."""


@dataclass
class Usage:
    """Of one run. Rows that are alike are asked about once."""

    asked: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0


def answers_of(model: Model, train: Dataset, column: str, medium: Medium) -> tuple[list[Answer], Usage]:
    """An answer for each row. A missing text or a broken picture is refused before anything is asked."""
    keys = []
    with progress(f"Reading {medium.plural}", len(train)) as bar:
        for place, content in _contents(train, column, medium):
            if not medium.looks_whole(content):
                medium.decode(place, content)
            keys.append(digest(content))
            bar.update()

    path = cache_folder("votes") / f"{model.cache_key}.jsonl"
    lock, usage, writing = FileLock(path.with_suffix(".lock")), Usage(), threading.Lock()
    try:
        lock.acquire(blocking=False)
    except Timeout:
        logger.info("Another run is asking this model the same question. Waiting for its answers.")
        lock.acquire()
    try:
        with path.open("a+b", buffering=0) as file:
            answers = _read_answers(path.read_bytes())
            if known := sum(key in answers for key in keys):
                logger.info(f"Answers that the cache has already: {known:,} of {len(keys):,}.")
            wanted = set(keys) - answers.keys()

            def items() -> Items:
                for key, (place, content) in zip(keys, _contents(train, column, medium), strict=True):
                    if key in wanted:
                        wanted.remove(key)
                        yield key, medium.decode(place, content)

            def keep(key: str, reply: Reply) -> None:
                with writing:
                    if reply.is_final:
                        # The line break comes first, so that a line that was cut short spoils no other.
                        file.write(f"\n{json.dumps([key, reply.answer])}".encode())
                    answers[key] = reply.answer
                    usage.asked += 1
                    usage.prompt_tokens += reply.prompt_tokens
                    usage.completion_tokens += reply.completion_tokens
                    if tokens := usage.prompt_tokens + usage.completion_tokens:
                        bar.set_postfix_str(f"{tokens:,} tokens", refresh=False)
                    bar.update()

            if wanted:
                with progress("Voting", len(wanted)) as bar:
                    model.ask(items(), keep, is_resumed=bool(known))
    finally:
        lock.release()
    return [answers[key] for key in keys], usage


def _contents(train: Dataset, column: str, medium: Medium) -> Iterator[tuple[str, bytes]]:
    cells = train.select_columns(column).with_format("arrow")
    for start in range(0, len(cells), medium.rows_per_read):
        yield from medium.contents(cells[start : start + medium.rows_per_read][column], column, TRAIN, start)


def _read_answers(content: bytes) -> dict[str, Answer]:
    answers = {}
    for line in content.splitlines():
        with suppress(TypeError, ValueError):
            key, answer = json.loads(line)
            answers[key] = answer
    return answers
