"""Single HTML files that need no network and run no script. Users' text is escaped wherever it is used."""

import base64
import re
from functools import cache
from typing import Any

import jinja2

from hf_clsp._version import __version__
from hf_clsp.core.wording import share_in_words
from hf_clsp.dataset.previews import UNREADABLE, shorten

_TEMPLATES = jinja2.Environment(
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=jinja2.StrictUndefined,
)
_TEMPLATES.filters.update(
    number="{:,}".format,
    percent=lambda share, places=1: f"{share:.{places}%}",
    decimals=lambda value, places: f"{value:.{places}f}",
    share=share_in_words,
    around_commands=re.compile(r"`(hf-clsp [^`]*)`").split,
    gather=lambda parts, section: [item for part in parts for item in getattr(part, section)],
    name=lambda name: shorten(str(name), 60),
    base64=lambda content: base64.b64encode(content).decode(),
)
_TEMPLATES.tests["unreadable"] = lambda jpeg: jpeg == UNREADABLE


def render_page(name: str, package: str = "hf_clsp.reporting", /, **values: Any) -> str:
    return _templates_of(package).get_template(f"{name}.html.jinja").render(values | {"version": __version__})


@cache
def _templates_of(package: str) -> jinja2.Environment:
    """They may extend ours."""
    loaders = [jinja2.PackageLoader(name) for name in (package, "hf_clsp.reporting")]
    return _TEMPLATES.overlay(loader=jinja2.ChoiceLoader(loaders))
