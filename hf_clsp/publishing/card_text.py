"""The parts of a dataset card that hf_clsp writes, rendered from manifests."""

import html
import re

import jinja2

from hf_clsp.core.citations import CLSP_CITATION
from hf_clsp.core.manifest import Manifest
from hf_clsp.metrics import hardest_hit
from hf_clsp.plumbing.hub import HUB_ID


def about_text() -> str:
    return _TEMPLATES.get_template("about.md.jinja").render()


def citation_text() -> str:
    return _TEMPLATES.get_template("citation.md.jinja").render(citation=CLSP_CITATION)


def config_text(config_name: str, manifest: Manifest, location: str) -> str:
    """One config's section. `location` is what a reader passes to `load_dataset`."""
    steps = {step: manifest["provenance"].get(step, {}) for step in ("source", "candidates", "embedding", "pruning")}
    worst = hardest_hit(manifest["metrics"], most=5) if manifest["metrics"] else []
    values = manifest | steps | {"config": config_name, "location": location, "hardest_hit": worst}
    return _TEMPLATES.get_template("config.md.jinja").render(values)


def _as_text(value: object) -> str:
    """Users' text on one line, with nothing left that Markdown or HTML would act on."""
    one_line = " ".join(str(value).split())
    return re.sub(r"([\\`*_\[\]|~$]|:(?=//))", r"\\\1", html.escape(one_line, quote=False))


_TEMPLATES = jinja2.Environment(loader=jinja2.PackageLoader("hf_clsp.publishing"), trim_blocks=True)
_TEMPLATES.filters.update(
    text=_as_text,
    number="{:,}".format,
    percent="{:.2%}".format,
    decimals=lambda value, places: f"{value:.{places}f}",
)
_TEMPLATES.tests["hub_id"] = lambda name: bool(HUB_ID.fullmatch(str(name)))
