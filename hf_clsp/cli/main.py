"""The `hf-clsp` command."""

import argparse
import atexit
import contextlib
import gc
import io
import json
import sys
import textwrap
from collections.abc import Sequence
from typing import NoReturn

from hf_clsp._version import __version__
from hf_clsp.cli import (
    audit,
    benchmark,
    build,
    carry,
    compare,
    embed,
    explain,
    export,
    predict,
    presets,
    prune,
    push,
    reproduce,
    resolve,
    review,
    sweep,
    train,
    train_encoder,
    vote,
)
from hf_clsp.cli.help import tidy_help
from hf_clsp.core.errors import InputError
from hf_clsp.core.wording import printable
from hf_clsp.runtime.processes import disconnect_at_exit, let_the_first_speak

_GROUPS = {
    "better labels": {"vote": vote, "resolve": resolve, "prune": prune, "explain": explain},
    "a person's answers": {"review": review, "audit": audit, "carry": carry},
    "models": {"train": train, "predict": predict, "compare": compare},
    "sharing": {"push": push, "export": export},
    "single steps and trials": {"build": build, "embed": embed, "sweep": sweep},
    "the CLSP paper": {
        "presets": presets,
        "benchmark": benchmark,
        "reproduce": reproduce,
        "train-encoder": train_encoder,
    },
}
_COMMANDS = {name: module for group in _GROUPS.values() for name, module in group.items()}
_BAD_INPUT, _SYSTEM_FAULT, _INTERRUPTED = 2, 1, 130


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    args, unknown = _parser().parse_known_args(argv)
    if "--config" in (word.partition("=")[0] for word in unknown):
        raise InputError(
            f"--config names a config to write, and `{args.command}` has none to name. --source-config names the one "
            f"to read. See `hf-clsp {args.command} --help`."
        )
    if unknown:
        raise InputError(f"unrecognized arguments: {' '.join(unknown)}. See `hf-clsp {args.command} --help`.")
    return args


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    status = _SYSTEM_FAULT
    try:
        status = _run(argv)
    except KeyboardInterrupt:
        status = _INTERRUPTED
    finally:
        disconnect_at_exit(status)
    return status


def _run(argv: Sequence[str] | None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # For `--help`, which argparse prints.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        args = parse(argv)
        # Imported here, so that `--help` loads nothing heavy.
        from hf_clsp.dataset.places import remembering_places

        # Whatever a library prints, standard output holds the result alone.
        with contextlib.redirect_stdout(sys.stderr), remembering_places():
            outcome = _COMMANDS[args.command].run(args)
    except (InputError, OSError) as error:
        status = _BAD_INPUT if isinstance(error, InputError | PermissionError) else _SYSTEM_FAULT
        let_the_first_speak(status)
        print(f"hf-clsp: error: {error}", file=sys.stderr)
        return status
    if argv is None:
        # Python's last search for garbage, through all that torch has imported, would take a second.
        atexit.register(gc.freeze)
    if outcome.is_main_process:
        print(json.dumps(outcome.facts, default=str) if args.json else printable(outcome.text))
    return 0


def _parser() -> argparse.ArgumentParser:
    # An abbreviation that works today would break when a later release adds a flag.
    parser = _Parser(
        prog="hf-clsp",
        usage="hf-clsp COMMAND ...",
        description=_overview(),
        epilog="`hf-clsp COMMAND --help` lists a command's flags. Try:\n"
        "  hf-clsp prune uoft-cs/cifar10 --limit 600 --simulate uniform:0.4 --out c10",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"hf-clsp {__version__}")
    commands = parser.add_subparsers(
        prog="hf-clsp", dest="command", required=True, metavar="COMMAND", help=argparse.SUPPRESS
    )
    for name, module in _COMMANDS.items():
        command = commands.add_parser(name, description=module.HELP, allow_abbrev=False)
        module.add_arguments(command)
        command.add_argument("--json", action="store_true", help="print the result as one JSON object")
        tidy_help(command)
    return parser


def _overview() -> str:
    lines = ["Resolve votes or prune candidate sets, train on the result, and share it."]
    for title, group in _GROUPS.items():
        lines += ["", f"{title}:"]
        for name, module in group.items():
            lines += textwrap.wrap(module.HELP, 78, initial_indent=f"  {name:<15}", subsequent_indent=" " * 17)
    return "\n".join(lines)
