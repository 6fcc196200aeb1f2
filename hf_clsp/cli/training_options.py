"""The flags that say how to train, which `train` and `compare` share."""

from argparse import Namespace
from typing import Any

from hf_clsp.cli.options import path
from hf_clsp.core.errors import InputError
from hf_clsp.core.methods import HELD_OUT_MEASURES

_SETTING_FLAGS = ("batch_size", "learning_rate", "weight_decay", "consistency", "choose_by")


def add_training_options(group: Any) -> None:
    add = group.add_argument
    add(
        "--model",
        metavar="NAME",
        help="linear, mlp, or auto to choose between them and join a kernel, on embeddings; convnet, resnet18, "
        "resnet32, wrn-28-2 or wrn-34-10 on images; or the Hub id or folder of an image or text model "
        "(default: linear; on resolved data, auto)",
    )
    add("--recipe", type=path, metavar="RECIPE", help="a name such as cifar10/pico, or a YAML file; flags override it")
    add("--epochs", type=int, metavar="N", help="default: what suits the model and the data")
    add("--batch-size", type=int, metavar="N", help="the rows in a step, over all processes")
    add("--learning-rate", type=float, metavar="R", help="default: what suits the model and the method")
    add("--weight-decay", type=float, metavar="W", help="default: what suits the model and the method")
    add("--consistency", action="store_true", default=None, help="cc, proden, lws, lwc, cavl: add a strong view")
    add(
        "--set",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="any field of the method's config; METHOD.NAME=VALUE is for one method only",
    )


def add_criterion(group: Any, **details: Any) -> None:
    details["metavar"] = "{" + ",".join(HELD_OUT_MEASURES).replace("_", "-") + "}"
    group.add_argument(
        "--choose-by", type=lambda text: text.lower().replace("-", "_"), choices=HELD_OUT_MEASURES, **details
    )


def training_settings(args: Namespace) -> dict[str, Any]:
    if odd := next((text for text in args.set if "=" not in text), None):
        raise InputError(f"--set takes NAME=VALUE, as in --set temperature=0.1, not {odd!r}.")
    typed = {name: value.strip() for name, _, value in (text.partition("=") for text in args.set)}
    return typed | {name: getattr(args, name) for name in _SETTING_FLAGS if getattr(args, name, None) is not None}
