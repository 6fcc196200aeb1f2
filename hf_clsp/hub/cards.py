"""A README.md as a YAML header and a text, in which marked sections are ours; and the templates for those."""

import html
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import jinja2
import yaml

from hf_clsp.core.errors import InputError, cause
from hf_clsp.core.manifest import DEFAULT_CONFIG
from hf_clsp.core.pruning_methods import pruning_method
from hf_clsp.core.wording import baseline_in_words, sources_in_words
from hf_clsp.hub.client import HUB_ID

_HEADER = re.compile(r"\A\s*---\n(.*?)^---[ \t]*$\n?", re.DOTALL | re.MULTILINE)
# What a card's examples load, until the folder is pushed.
LOCAL_LOCATION = "path/to/this/folder"
_TAGS = ("hf_clsp", "partial-label-learning")
_OPENING = "<!-- hf_clsp:begin {name} (rewritten by hf_clsp; put your own text outside these marks) -->"
_CLOSING = "<!-- hf_clsp:end {name} -->"
# An opening mark whose closing one was deleted matches nothing, so the text after it stays the owner's.
SECTION = re.compile(
    r"<!-- hf_clsp:begin (\S+) [^\n]*-->(?:(?!<!-- hf_clsp:begin ).)*?<!-- hf_clsp:end \1 -->", re.DOTALL
)


@dataclass(frozen=True)
class Card:
    """Unlike `DatasetCard`, it keeps every key of the header, and is silent about a README that has none."""

    header: dict[str, Any] = field(default_factory=dict)
    text: str = ""

    @classmethod
    def read(cls, path: Path, called: str | None = None) -> Self:
        """The card at `path`, or an empty one where there is no such file."""
        if not path.is_file():
            return cls()
        try:
            content = path.read_text(encoding="utf-8-sig")
            match = _HEADER.match(content)
            header = (yaml.safe_load(match[1]) if match else None) or {}
        except (yaml.YAMLError, UnicodeDecodeError) as error:
            raise InputError(f"Cannot read {called or path}: {cause(error)}. Correct that file first.") from error
        configs = header.get("configs") or [] if isinstance(header, dict) else None
        if not isinstance(configs, list) or not all(isinstance(c, dict) and "config_name" in c for c in configs):
            raise InputError(
                f"Cannot read {called or path}: its header must be a YAML mapping, and each of its `configs` needs a "
                "`config_name`. Correct that file first."
            )
        return cls(header, content[match.end() :] if match else content)

    @property
    def configs(self) -> dict[str, dict[str, Any]]:
        return {str(config["config_name"]): config for config in self.header.get("configs") or []}

    @property
    def default_config(self) -> str | None:
        """The config that `load_dataset` reads when given no name."""
        configs = self.configs
        if DEFAULT_CONFIG in configs:
            return DEFAULT_CONFIG
        return next((name for name, config in configs.items() if config.get("default") or len(configs) == 1), None)

    def to_bytes(self) -> bytes:
        return f"---\n{yaml.safe_dump(self.header, sort_keys=False, allow_unicode=True)}---\n{self.text}".encode()


def find_section(text: str, name: str) -> re.Match[str] | None:
    return next((section for section in SECTION.finditer(text) if section[1] == name), None)


def put_section(text: str, name: str, body: str) -> str:
    """Replace a section where it stands. A new one goes last, but before the citation."""
    section = f"{_OPENING.format(name=name)}\n{body.strip()}\n{_CLOSING.format(name=name)}"
    if old := find_section(text, name):
        return text[: old.start()] + section + text[old.end() :]
    if citation := find_section(text, "citation"):
        return f"{text[: citation.start()]}{section}\n\n{text[citation.start() :]}"
    return f"{text.rstrip()}\n\n{section}\n".lstrip("\n")


def with_our_tags(header: dict[str, Any]) -> dict[str, Any]:
    return header | {"tags": list(dict.fromkeys([*as_list(header.get("tags")), *_TAGS]))}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def card_templates(package: str) -> jinja2.Environment:
    """The templates of `package` and those that all cards share. Users' text must pass through the filter `text`."""
    loader = jinja2.ChoiceLoader([jinja2.PackageLoader(name) for name in (package, "hf_clsp.hub")])
    templates = jinja2.Environment(loader=loader, trim_blocks=True, keep_trailing_newline=True)
    templates.filters.update(
        text=_as_text,
        number="{:,}".format,
        percent="{:.2%}".format,
        decimals=lambda value, places: f"{value:.{places}f}",
    )
    templates.tests["hub_id"] = lambda name: bool(HUB_ID.fullmatch(str(name)))
    templates.globals.update(
        pruning_method=pruning_method, sources_in_words=sources_in_words, baseline_in_words=baseline_in_words
    )
    return templates


def _as_text(value: object) -> str:
    """Users' text on one line, with nothing left that Markdown or HTML would act on."""
    one_line = " ".join(str(value).split())
    return re.sub(r"([\\`*_\[\]|~$]|:(?=//))", r"\\\1", html.escape(one_line, quote=False))
