"""Check that one id is one item: it may stand for two texts, and a task may have been exported twice."""

from collections import defaultdict
from dataclasses import replace

from hf_clsp.core.columns import FILE_NAME
from hf_clsp.core.errors import InputError, option
from hf_clsp.sources.roles.decision import NAMED, Chosen, Decision
from hf_clsp.sources.roles.table import Table
from hf_clsp.sources.ways.way import Role

_IDS = ("id", "item", "item_id", "task_id", "example_id")
# `review`, `message` and the like may also be a voter's remark.
_CONTENTS = ("text", "sentence", "utterance", "input_text", FILE_NAME)


def with_items_checked(table: Table, found: Decision) -> Decision:
    content = table.find(*_CONTENTS)
    content = content if content and table.is_simple(content) and content not in found.columns else None
    if not found.item:
        return _with_repeated_tasks(table, found, content) if found.roles & {Role.VOTES, Role.COUNTS} else found
    keys = [each.column for each in found.item]
    if content is None or content in keys or found.item[0].why == NAMED:
        return found
    if not _varies(table, content, keys) or not (share := _share_with_two_texts(table, content, keys)):
        return found
    voter = found.voter.column if found.voter else None
    has_own_ids = voter and table.repeats(content) and not table.column(content).null_count and share > 0.5
    if voter and has_own_ids and table.count_distinct(content, voter) == len(table.dataset):
        item = Chosen(content, f"{keys[0]!r} differs from voter to voter; --item-column names another")
        return replace(found, item=(item,), ignored=(*found.ignored, *keys))
    raise InputError(
        f"Rows with the same {keys[0]!r} differ in {content!r}, so they may be different items. Say which of the two "
        f"names the item with {option('item_column')}."
    )


def _with_repeated_tasks(table: Table, found: Decision, content: str | None) -> Decision:
    """Rows with one id are one task if they differ in nothing but their votes, or without a text in nothing at all."""
    if (name := table.find(*_IDS)) is None or not table.is_simple(name) or table.column(name).null_count:
        return found
    keys = [name, *filter(None, [content])]
    if table.count_distinct(*keys) == len(table.dataset):
        return found
    others = [each for each in table.names if each not in (*found.ignored, *(found.columns if content else ()))]
    if not (content or all(map(table.is_simple, others))):
        return found
    if any(_varies(table, each, keys) for each in others if table.is_simple(each)):
        return found
    why = "a task that appears twice is read once"
    return replace(found, item=tuple(Chosen(key, why) for key in keys), has_repeated_tasks=True)


def _varies(table: Table, name: str, keys: list[str]) -> bool:
    return table.count_distinct(*keys, name, where=name) > table.count_distinct(*keys, where=name)


def _share_with_two_texts(table: Table, content: str, keys: list[str]) -> float:
    """A text that only gained some characters, such as markup, is still the same."""
    texts: dict[tuple[object, ...], set[str]] = defaultdict(set)
    for text, *item in zip(*(table.column(name).to_pylist() for name in (content, *keys)), strict=True):
        if text is not None:
            texts[tuple(item)].add("".join(str(text).lower().split()))

    def is_within(short: str, long: str) -> bool:
        letters = iter(long)
        return all(letter in letters for letter in short)

    return sum(not all(is_within(min(own, key=len), text) for text in own) for own in texts.values()) / len(texts)
