"""Merge hf_clsp's configs into a card, keeping whatever else the card holds."""

import re
from collections.abc import Collection, Iterable
from fnmatch import fnmatch
from typing import Any

from hf_clsp.core.errors import InputError, listing
from hf_clsp.core.manifest import DEFAULT_CONFIG, Manifest, shard_names, shard_pattern
from hf_clsp.core.provenance import with_every_step
from hf_clsp.core.votes import VoteSummary
from hf_clsp.core.wording import CLSP_CITATION
from hf_clsp.hub.cards import SECTION, Card, as_list, card_templates, find_section, put_section, with_our_tags
from hf_clsp.metrics import hardest_hit
from hf_clsp.runtime.messages import logger

_COMPARISON = "comparison:"
_TEMPLATES = card_templates("hf_clsp.publishing")


def with_configs(card: Card, manifests: dict[str, Manifest], location: str) -> Card:
    """`card` with these configs added or replaced. The first becomes the default if there is none."""
    header = dict(card.header)
    text = put_section(put_section(card.text, "about", about_text()), "citation", citation_text())
    for name, manifest in manifests.items():
        header["configs"] = _config_entries(Card(header), name, manifest)
        text = put_section(text, f"config:{name}", config_text(name, manifest, location))

    # `load_dataset` checks rows against these sizes, which `push_to_hub` wrote for the data that we replace.
    infos = [info for info in as_list(header.pop("dataset_info", None)) if _config_of(info) not in manifests]
    if infos:
        header["dataset_info"] = infos
    return _without_stale_comparisons(Card(with_our_tags(header), text))


def with_comparison(card: Card, manifests: Iterable[Manifest], text: str) -> Card:
    """The section is named after the data that was compared, and goes when any of that is replaced."""
    name = _COMPARISON + "+".join(sorted({manifest["digest"] for manifest in manifests}))
    return _without_stale_comparisons(Card(card.header, put_section(card.text, name, text)))


def with_comparisons_of(card: Card, folder_card: Card) -> Card:
    text = card.text
    for section in SECTION.finditer(folder_card.text):
        if section[1].startswith(_COMPARISON):
            text = put_section(text, section[1], "\n".join(section[0].splitlines()[1:-1]))
    return Card(card.header, text)


def _without_stale_comparisons(card: Card) -> Card:
    def if_current(section: re.Match[str]) -> str:
        digests = section[1].removeprefix(_COMPARISON).split("+") if section[1].startswith(_COMPARISON) else []
        return section[0] if all(each in str(card.configs) for each in digests) else ""

    return Card(card.header, SECTION.sub(if_current, card.text))


def without_lost_configs(card: Card, present: Collection[str]) -> Card:
    """`card` less the configs of ours whose folders were deleted, since one such makes `load_dataset` fail."""
    lost = [name for name in card.configs if name not in present and find_section(card.text, f"config:{name}")]
    text = SECTION.sub(
        lambda section: "" if section[1] in [f"config:{name}" for name in lost] else section[0], card.text
    )
    return Card(card.header | {"configs": [entry for name, entry in card.configs.items() if name not in lost]}, text)


def has_our_sections(card: Card) -> bool:
    return bool(SECTION.search(card.text))


def with_own_parts(card: Card, folder_card: Card) -> Card:
    """The repository's `card`, with what a person added to the folder's card.

    Header keys that the repository lacks are added. The folder's own text gets a section, so that a later push
    replaces it and leaves the repository's own text alone.
    """
    own_keys = {
        key: value for key, value in folder_card.header.items() if key not in ("configs", "dataset_info", "tags")
    }
    if differing := [key for key, value in own_keys.items() if card.header.get(key, value) != value]:
        logger.warning(
            f"The repository's card keeps its own {listing(differing)}. The folder's card has other values, which were "
            "not pushed. To change them, edit the card on the Hub."
        )
    header = card.header | {key: value for key, value in own_keys.items() if key not in card.header}
    header["tags"] = [*as_list(card.header.get("tags")), *as_list(folder_card.header.get("tags"))]
    # A folder that was downloaded from the repository has the repository's own text, which must not double.
    repository_text = SECTION.sub("", card.text)
    passages = [passage.strip() for passage in SECTION.split(folder_card.text)[::2]]
    notes = "\n\n".join(passage for passage in passages if passage not in repository_text)
    return Card(header, put_section(card.text, "notes", notes) if notes else card.text)


def config_using(path: str, card: Card, besides: str) -> str | None:
    """Another config of the card whose file patterns match `path`."""
    for name, config in card.configs.items():
        prefix = f"{config['data_dir'].rstrip('/')}/" if config.get("data_dir") else ""
        for files in as_list(config.get("data_files")) or ["*"] * bool(prefix):
            patterns = as_list(files.get("path") if isinstance(files, dict) else files)
            if name != besides and any(_matches(path, prefix + pattern) for pattern in patterns):
                return name
    return None


def _is_ours(config: dict[str, Any]) -> bool:
    return bool(re.search(r"-\*-[0-9a-f]{16}\.parquet", str(config.get("data_files"))))


def foreign_configs(card: Card, names: Collection[str]) -> list[str]:
    """Those of these configs that the card lists already, and that hf_clsp did not write."""
    return [name for name, config in card.configs.items() if name in names and not _is_ours(config)]


def _matches(path: str, pattern: str) -> bool:
    return fnmatch(path, pattern) and ("**" in pattern or path.count("/") == pattern.count("/"))


def _config_entries(card: Card, name: str, manifest: Manifest) -> list[dict[str, Any]]:
    if other := next(filter(None, (config_using(f"{name}/{f}", card, name) for f in shard_names(manifest))), None):
        raise InputError(
            f"The config {other!r} would read the files of {name!r} as its own. "
            "Give the new config another name, or change the other config's `data_files` in the card."
        )
    # Configs that the owner left without a default stay so; ours, whose default was deleted, get a new one.
    default = card.default_config or (name if all(_is_ours(entry) for entry in card.configs.values()) else None)
    if name == DEFAULT_CONFIG and default not in (name, None):
        logger.warning(f"{name!r} replaces {default!r} as the default config, because `datasets` prefers that name.")
    default = name if name == DEFAULT_CONFIG else default

    files = [{"split": split, "path": shard_pattern(name, split, manifest)} for split in manifest["splits"]]
    configs = card.configs | {name: {"config_name": name, "data_files": files}}
    return [
        {key: value for key, value in config.items() if key != "default"}
        | ({"default": True} if each == default else {})
        for each, config in configs.items()
    ]


def _config_of(info: Any) -> str:
    return str(info.get("config_name", DEFAULT_CONFIG)) if isinstance(info, dict) else DEFAULT_CONFIG


def about_text() -> str:
    return _TEMPLATES.get_template("about.md.jinja").render()


def citation_text() -> str:
    return _TEMPLATES.get_template("citation.md.jinja").render(citation=CLSP_CITATION)


def config_text(config_name: str, manifest: Manifest, location: str) -> str:
    """One config's section. `location` is what a reader passes to `load_dataset`."""
    steps = with_every_step(manifest["provenance"])
    worst = hardest_hit(manifest["metrics"], most=5) if manifest["metrics"] else []
    values = manifest | steps | {"config": config_name, "location": location, "hardest_hit": worst}
    values["vote_sentences"] = VoteSummary(**votes).sentences() if (votes := manifest.get("votes")) else []
    return _TEMPLATES.get_template("config.md.jinja").render(values)
