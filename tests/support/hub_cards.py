"""What the Hub's validation refuses in a card's header: those of its rules that our cards can meet with."""

import re

import yaml

# Some of each of the Hub's lists. Add to them when a test needs another value that the Hub has.
LICENCES = (
    *("apache-2.0", "mit", "openrail", "bsd", "bsd-2-clause", "bsd-3-clause", "cc", "cc0-1.0", "cc-by-2.0"),
    *("cc-by-3.0", "cc-by-4.0", "cc-by-sa-3.0", "cc-by-sa-4.0", "cc-by-nc-4.0", "cc-by-nc-sa-4.0", "gpl-3.0"),
    *("odc-by", "odbl", "unlicense", "unknown", "other"),
)
TASKS = (
    *("feature-extraction", "image-classification", "image-feature-extraction", "sentence-similarity"),
    *("tabular-classification", "text-classification", "other"),
)
_ID = r"(\w[\w.-]*/)?\w[\w.-]*"
_EACH_MATCHES = {
    "license": ("|".join(map(re.escape, LICENCES)), f"must be one of [{', '.join(LICENCES)}]"),
    "license_name": (r"[a-z0-9.-]+", "fails to match the required pattern: /^[a-z0-9-.]+$/"),
    "datasets": (_ID, "is not valid. If possible, use a dataset id from https://hf.co/datasets."),
    "base_model": (_ID, "is not valid. Use a model id from https://hf.co/models."),
    "language": (r"[a-z]{2,3}|code|multilingual", "is not valid. It must be an ISO 639-1, 639-2 or 639-3 code"),
    "pipeline_tag": ("|".join(TASKS), "is not in the official list"),
    "tags": (r"(?s).+", "must be a string that is not empty"),
}
_REQUIRED_IN_A_RESULT = ("task.type", "dataset.name", "dataset.type", "metrics")


def card_errors(content):
    """The messages with which the Hub would refuse this README.md."""
    match = re.match(r"\s*---\n(.*?)^---", content, re.DOTALL | re.MULTILINE)
    try:
        header = (yaml.safe_load(match[1]) if match else None) or {}
    except yaml.YAMLError as error:
        return [f"Invalid YAML in README.md: {error}"]
    return [*_value_errors(header), *_result_errors(header), *_config_errors(header)]


def _value_errors(header):
    for key, (pattern, complaint) in _EACH_MATCHES.items():
        values = header.get(key, [])
        for value in values if isinstance(values, list) else [values]:
            if not isinstance(value, str) or not re.fullmatch(pattern, value, re.ASCII):
                yield f'"{key}" with value "{value}" {complaint}'
    for key in ("pretty_name", "library_name", "pipeline_tag"):
        if not isinstance(header.get(key, ""), str):
            yield f'"{key}" must be a string'


def _result_errors(header):
    for entry in header.get("model-index", []):
        if not entry.get("name"):
            yield '"model-index.name" is required'
        for result in entry.get("results", []):
            for path in _REQUIRED_IN_A_RESULT:
                outer, _, inner = path.partition(".")
                if not (result.get(outer, {}).get(inner) if inner else result.get(outer)):
                    yield f'"model-index.results.{path}" is required'
            if any(metric.get(key) is None for metric in result.get("metrics", []) for key in ("type", "value")):
                yield '"model-index.results.metrics" needs a type and a value'


def _config_errors(header):
    for config in header.get("configs", []):
        if not isinstance(config.get("config_name"), str):
            yield '"configs.config_name" must be a string'
        files = config.get("data_files")
        for entry in files if isinstance(files, list) else []:
            if isinstance(entry, dict) and not re.fullmatch(r"\w+(\.\w+)*", str(entry.get("split", ""))):
                yield f'"configs.data_files.split" with value "{entry.get("split")}" is not valid'
