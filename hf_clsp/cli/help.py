"""The layout of a command's `--help`, which argparse can only change through its private lists."""

from argparse import Action, ArgumentParser


def put_first(parser: ArgumentParser, *flags: str) -> None:
    """Move the few flags that most people need into a group of their own, above all others."""
    actions = [parser._option_string_actions[flag] for flag in flags]
    for group in parser._action_groups:
        group._group_actions = [action for action in group._group_actions if action not in actions]
    parser.add_argument_group("most used")._group_actions += actions
    parser._action_groups.insert(1, parser._action_groups.pop())


def tidy_help(parser: ArgumentParser) -> None:
    """The usage line names only what must be given, and the flags without a group come last."""
    places = [_place(action) for action in parser._actions if not action.option_strings]
    flags = [f"{flag} {action.metavar}" for flag, action in parser._option_string_actions.items() if action.required]
    parser.usage = " ".join([parser.prog, *places, *flags, "[options]"])
    if len(parser._action_groups) > 2:
        parser._optionals.title = "other options"
        parser._action_groups.remove(parser._optionals)
        parser._action_groups.append(parser._optionals)


def _place(action: Action) -> str:
    name = str(action.metavar or action.dest.upper())
    return {"?": f"[{name}]", "*": f"[{name} ...]", "+": f"{name} [{name} ...]"}.get(str(action.nargs), name)
