"""Templates for cards. Those in this package are shared by the cards of datasets and of models."""

import html
import re

import jinja2

from hf_clsp.core.pruning_methods import pruning_method
from hf_clsp.core.wording import sources_in_words
from hf_clsp.hub.client import HUB_ID


def card_templates(package: str) -> jinja2.Environment:
    """The templates of `package`, in which users' text must pass through the filter `text`."""
    loader = jinja2.ChoiceLoader([jinja2.PackageLoader(name) for name in (package, "hf_clsp.hub")])
    templates = jinja2.Environment(loader=loader, trim_blocks=True, keep_trailing_newline=True)
    templates.filters.update(
        text=_as_text,
        number="{:,}".format,
        percent="{:.2%}".format,
        decimals=lambda value, places: f"{value:.{places}f}",
    )
    templates.tests["hub_id"] = lambda name: bool(HUB_ID.fullmatch(str(name)))
    templates.globals.update(pruning_method=pruning_method, sources_in_words=sources_in_words)
    return templates


def _as_text(value: object) -> str:
    """Users' text on one line, with nothing left that Markdown or HTML would act on."""
    one_line = " ".join(str(value).split())
    return re.sub(r"([\\`*_\[\]|~$]|:(?=//))", r"\\\1", html.escape(one_line, quote=False))
