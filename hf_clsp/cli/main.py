"""The `hf-clsp` command."""

import argparse
import contextlib
import io
import json
import sys
import textwrap
import time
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
from hf_clsp.runtime.processes import disconnect_at_exit, is_first_process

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
_SECONDS_FOR_THE_FIRST = 15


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
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Not every console can show α and β.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        args = parse(argv)
        # Imported here, so that `--help` loads nothing heavy.
        from hf_clsp.dataset.places import remembering_places

        # Whatever a library prints, standard output holds the result alone.
        with contextlib.redirect_stdout(sys.stderr), remembering_places():
            outcome = _COMMANDS[args.command].run(args)
    except (InputError, OSError) as error:
        if not is_first_process():
            # If the first fails too, the launcher ends this one, which spares the user the same message twice.
            time.sleep(_SECONDS_FOR_THE_FIRST)
        print(f"hf-clsp: error: {error}", file=sys.stderr)
        return _BAD_INPUT if isinstance(error, InputError | PermissionError) else _SYSTEM_FAULT
    except KeyboardInterrupt:
        return _INTERRUPTED
    # Not after an error: closing could then wait for a process that is still in an exchange.
    disconnect_at_exit()
    if outcome.is_main_process:
        print(json.dumps(outcome.facts, default=str) if args.json else outcome.text)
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
