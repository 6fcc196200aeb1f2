"""Declare a setting with its allowed values, and read settings that were typed as text."""

import difflib
import math
import types
import typing
from collections.abc import Callable, Collection, Mapping
from dataclasses import field, fields
from functools import partial
from numbers import Real
from typing import Any

import yaml

from hf_clsp.core.errors import InputError, listing, require_whole_number

# Far below any useful value, and enough to keep a division finite.
ABOVE_ZERO = 1e-6


class _Rule(str):
    """A field's help text, which also checks its value. `HfArgumentParser` allows no metadata but argparse's own."""

    check: Callable[[str, Any], object]


def _ruled(default: Any, allowed: str, check: Callable[[str, Any], object], **metadata: Any) -> Any:
    rule = _Rule(allowed)
    rule.check = check
    return field(default=default, metadata={"help": rule} | metadata)


def _span(least: float, most: float | None) -> str:
    return f"of at least {least:g}" if most in (None, math.inf) else f"from {least:g} to {most:g}"


def number(default: float | None, least: float = 0, most: float = math.inf) -> Any:
    return _ruled(default, f"A number {_span(least, most)}.", partial(_require_number, least=least, most=most))


def whole(default: int | None, least: int = 0, most: int | None = None) -> Any:
    return _ruled(
        default, f"A whole number {_span(least, most)}.", partial(require_whole_number, least=least, most=most)
    )


def choice(default: str | None, allowed: Collection[str]) -> Any:
    return _ruled(default, "One of these names.", partial(_require_choice, allowed=allowed), choices=list(allowed))


def _require_number(name: str, value: Any, least: float, most: float) -> None:
    if not isinstance(value, Real) or not math.isfinite(value) or not least <= float(value) <= most:
        raise InputError(f"{name} must be a number {_span(least, most)}, not {value!r}.")


def _require_choice(name: str, value: Any, allowed: Collection[str]) -> None:
    if value not in allowed:
        raise InputError(f"Unknown {name} {value!r}. Choose from {listing(allowed)}.")


def check_settings(config: Any) -> None:
    for setting in fields(config):
        value, rule = getattr(config, setting.name), setting.metadata.get("help")
        if isinstance(rule, _Rule) and not (value is None and setting.default is None):
            rule.check(setting.name, value)


def setting_name(written: object) -> str:
    return str(written).strip().lower().replace("-", "_").replace(" ", "_")


def typed_settings(
    config_class: Any, given: Mapping[str, Any], others: Mapping[str, type], advice: str = ""
) -> dict[str, Any]:
    """The settings with their fields' types. `others` are allowed too, though they are not fields."""
    # A field's own `type` may be a string, and `HfArgumentParser` overwrites it.
    hints = typing.get_type_hints(config_class)
    kinds = {setting.name: hints[setting.name] for setting in fields(config_class) if setting.init} | dict(others)
    for name in given:
        if name not in kinds:
            alike = difflib.get_close_matches(name, kinds, n=3)
            hint = f"Did you mean {listing(alike)}?" if alike else "Its docstring lists its settings."
            raise InputError(f"{config_class.__name__} has no setting {name!r}. {hint}{advice}")
    return {name: _typed(name, value, kinds[name]) for name, value in given.items()}


def _typed(name: str, written: Any, kind: Any) -> Any:
    options = typing.get_args(kind) if typing.get_origin(kind) in (types.UnionType, typing.Union) else (kind,)
    allowed = {typing.get_origin(option) or option for option in options}
    if not allowed & {bool, int, float, list, str} or (written is None and type(None) in allowed):
        return written
    if str in allowed:
        # YAML reads `no` as False, which is no strategy.
        return "no" if written is False and bool not in allowed else written
    value = _parsed(written) if isinstance(written, str) else written
    if value is None and type(None) in allowed:
        return None
    if list in allowed:
        return list(value) if isinstance(value, list | tuple) else [value]
    if bool in allowed and value in (True, False):
        return bool(value)
    if isinstance(value, Real) and not isinstance(value, bool):
        if allowed & {int, float} and float(value).is_integer():
            return int(float(value))
        if float in allowed:
            return float(value)
    wanted = "true or false" if bool in allowed else "a number" if float in allowed else "a whole number"
    raise InputError(f"{name} must be {wanted}, not {written!r}.")


def _parsed(text: str) -> Any:
    """YAML alone would take 1e-3 for a word."""
    try:
        return float(text)
    except ValueError:
        try:
            return None if text.strip().lower() == "none" else yaml.safe_load(text)
        except yaml.YAMLError:
            return text
