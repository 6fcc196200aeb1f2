"""The parts of a dataset card that hf_clsp writes, rendered from manifests."""

from hf_clsp.core.citations import CLSP_CITATION
from hf_clsp.core.manifest import Manifest
from hf_clsp.core.provenance import with_every_step
from hf_clsp.core.vote_summary import VoteSummary
from hf_clsp.hub.markdown import card_templates
from hf_clsp.metrics import hardest_hit

_TEMPLATES = card_templates("hf_clsp.publishing")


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
