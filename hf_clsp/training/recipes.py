"""Recipes: YAML files of settings, with the `method` and `model` that they are for."""

import math
from pathlib import Path
from typing import Any

import yaml

from hf_clsp.core.errors import InputError, cause, listing
from hf_clsp.core.methods import TRAINING_METHODS
from hf_clsp.training.settings import setting_name

EPOCHS, BATCH_SIZE = "num_train_epochs", "batch_size"
_OTHER_NAMES = {"epochs": EPOCHS, "lr": "learning_rate"}
_MOST_BYTES, _MOST_BASES = 100_000, 10
# A wheel has its own copy of the recipes. A clone has them in trainers/ only.
_IN_WHEEL = Path(__file__).with_name("published_recipes")
_PUBLISHED = _IN_WHEEL if _IN_WHEEL.is_dir() else Path(__file__).parents[2] / "trainers" / "recipes"


def named_settings(given: dict[Any, Any]) -> dict[str, Any]:
    """The settings under their fields' names, however those were typed."""
    named: dict[str, Any] = {}
    for written, value in given.items():
        if (name := _OTHER_NAMES.get(setting_name(written), setting_name(written))) in named:
            raise InputError(f"The setting {name!r} is given twice. Keep one.")
        named[name] = value
    return named


def published_recipe(name: str) -> Path:
    """The file of a name such as `cifar10/pico`, which may also be written as its path in the repository."""
    files = {file.relative_to(_PUBLISHED).with_suffix("").as_posix(): file for file in _PUBLISHED.rglob("*.yaml")}
    wanted = Path(name.strip().lower()).as_posix().removeprefix("trainers/recipes/")
    # A bare `sgd.yaml` is a file of the user's that is missing, and no published name.
    if file := files.get(wanted.removesuffix(".yaml") if "/" in name else wanted):
        return file
    benchmarks = sorted({each.partition("/")[0] for each in files if "/" in each})
    raise InputError(
        f"There is no recipe {name!r}. Give a YAML file, or a published recipe as BENCHMARK/METHOD, such as "
        f"'cifar10/pico'. The benchmarks are {listing(benchmarks)}, and the methods are "
        f"{listing(TRAINING_METHODS, most=len(TRAINING_METHODS))}."
    )


def read_recipe(given: Path, folder: Path = Path(), depth: int = 0) -> dict[str, Any]:
    """The settings of a file in `folder`, or else of a published recipe, over those of the one that it `extends`."""
    path = folder / given if (folder / given).is_file() else published_recipe(given.as_posix())
    if path.stat().st_size > _MOST_BYTES:
        raise InputError(f"{path} has over {_MOST_BYTES:,} bytes, which is too large for a recipe.")
    if depth > _MOST_BASES:
        raise InputError(f"{path} is in a chain of over {_MOST_BASES} recipes. Check that no recipe extends itself.")
    try:
        content = yaml.safe_load(path.read_bytes())
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f", line {mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", None) or cause(error)
        raise InputError(f"Cannot read {path}{place}: {problem}. Write each setting as `name: value`.") from error
    if not isinstance(content, dict):
        raise InputError(f"{path} holds no settings. Write each on a line of its own, as `name: value`.")
    settings = named_settings(content)
    base = settings.pop("extends", None)
    return settings if base is None else overlaid(read_recipe(Path(str(base)), path.parent, depth + 1), settings)


def overlaid(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """In a run of another length, whatever `base` counts in epochs keeps its share."""
    lengths = [settings.get(EPOCHS) for settings in (changes, base)]
    if all(isinstance(length, int | float) and 0 < length < math.inf for length in lengths):
        ratio = changes[EPOCHS] / base[EPOCHS]
        base = {
            name: _scaled(name, value, ratio) if name.endswith("_epochs") else value for name, value in base.items()
        }
    if changes.get("lr_scheduler_type", base.get("lr_scheduler_type")) != base.get("lr_scheduler_type"):
        base = {name: value for name, value in base.items() if name != "lr_scheduler_kwargs"}
    if changes.get("optim", base.get("optim")) != base.get("optim"):
        base = {name: value for name, value in base.items() if name != "optim_args"}
    return base | changes


def _scaled(name: str, value: Any, ratio: float) -> Any:
    if name == "lr_drop_epochs" and isinstance(value, list):
        return [_scaled("", each, ratio) for each in value]
    # `measure_epochs` is a switch, and no count.
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value < math.inf:
        return value
    if name == "lr_halving_epochs":
        return value * ratio
    # A first stage must leave room for the second.
    return int(value * ratio) if name == "prior_epochs" else max(round(value * ratio), 1)
