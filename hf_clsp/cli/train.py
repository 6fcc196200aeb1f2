"""`hf-clsp train`."""

from argparse import ArgumentParser, Namespace
from contextlib import nullcontext
from typing import Any

from hf_clsp.cli.help import put_first
from hf_clsp.cli.options import add_feature_options, add_push_options, add_set_options, add_source_options, path
from hf_clsp.cli.outcome import Outcome, command_line, with_next_steps
from hf_clsp.cli.training_options import add_criterion, add_training_options, training_settings
from hf_clsp.core.errors import InputError, flag_of
from hf_clsp.core.methods import RESOLVED, TRAINING_METHODS

HELP = "train a classifier on candidate sets or resolved labels, and save it"

_EMBEDDING_FLAGS = ("encoder", "feature_columns", "embedding_column", "embeddings", "precision", "prompt")


def add_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("training")
    add = group.add_argument
    add("--out", type=path, required=True, metavar="DIR", help="the folder for the model")
    add(
        "--method",
        metavar="NAME",
        help=f"{', '.join(TRAINING_METHODS)}, or module:Class for your own "
        f"(default: proden; on resolved data, {RESOLVED})",
    )
    add_training_options(group)
    add_criterion(group, help="keep the epoch that does best on the sets of a held-out tenth of train")
    add("--resume", action="store_true", help="fail if there is no stopped run to continue")
    add("--push-to-hub", metavar="REPO", help="then push the model, as `hf-clsp push` does")
    add_push_options(group)
    add_source_options(parser)
    add_set_options(parser)
    add_feature_options(parser)
    put_first(parser, "--out", "--method", "--model", "--epochs", "--push-to-hub")
    parser.set_defaults(any_labels=True)


def run(args: Namespace) -> Outcome:
    settings = training_settings(args)

    from accelerate import PartialState

    from hf_clsp.cli import stages
    from hf_clsp.runtime.sharing import together
    from hf_clsp.sources.splits import require_candidates, splits_with_sets
    from hf_clsp.training.plan import plan_training
    from hf_clsp.training.train import check_training_folder, train_by_plan

    chosen = {"method": args.method, "model": args.model, "epochs": args.epochs, "seed": args.seed}
    plan = plan_training(**chosen, recipe=args.recipe, settings=settings)
    if plan.kind != "embeddings":
        plan = plan_training(**chosen, recipe=args.recipe, settings=settings | _raw_input_settings(args, plan.kind))
    check_training_folder(args.out)
    stages.check_push_flags(args)
    data = stages.read_data(args)
    require_candidates(data)
    if plan.kind == "embeddings":
        with together() if PartialState().num_processes > 1 else nullcontext():
            data = stages.embed_data(data, args)
    asked = {"on_named_sets": args.candidates_column is not None, "must_resume": args.resume}
    facts = train_by_plan(splits_with_sets(data), args.out, plan, **asked) | {"out": str(args.out)}

    is_main_process = PartialState().is_main_process
    if args.push_to_hub is not None and is_main_process:
        facts["commit_url"] = stages.push_output(args)
    return Outcome(facts, _describe(facts), is_main_process)


def _raw_input_settings(args: Namespace, kind: str) -> dict[str, Any]:
    """What the feature flags mean for a model that reads images or text itself."""
    unused = (*_EMBEDDING_FLAGS, *(["text_column"] if kind == "images" else ["image_column", "image_size"]))
    if flag := next((flag for flag in unused if getattr(args, flag, None) is not None), None):
        raise InputError(
            f"The model reads {kind} itself, so {flag_of(flag)} has no use. Leave it out, or choose "
            "--model linear or mlp."
        )
    given = {"input_column": args.image_column or args.text_column, "image_size": args.image_size}
    return {name: value for name, value in given.items() if value is not None}


def _describe(facts: dict[str, Any]) -> str:
    def share(value: float | None) -> str:
        if value is None and facts["transductive_accuracy"] is not None:
            return "unknown: no test split has true labels. `hf-clsp compare --folds 5` measures it on train."
        return "unknown: there are no true labels to check against" if value is None else f"{value:.1%}"

    epochs, measure = facts["by_epoch"][-1]["epoch"] if facts["by_epoch"] else None, facts["settings"]["choose_by"]
    epochs = epochs or facts["settings"]["num_train_epochs"]
    on_split = f" on split {facts['test_split']!r}" if facts["test_split"] else ""
    how = "on the resolved labels of" if facts["method"] == RESOLVED else f"with {facts['method']} on"
    lines = [
        f"Trained {facts['model']} {how} {facts['rows']:,} rows for {epochs:g} epoch{'s' * (epochs != 1)}.",
        f"  Test accuracy          {share(facts['test_accuracy'])}{on_split}",
    ]
    if count := facts["checked_rows"]:
        unchecked = "unknown: no unchecked row has a true label"
        if facts["transductive_accuracy"] is not None:
            unchecked = f"{facts['transductive_accuracy']:.1%} on the unchecked rows"
        lines.append(f"  Transductive accuracy  {unchecked}")
        lines.append(f"  Checked rows           {count:,}, which were trained on a person's answer")
    else:
        lines.append(f"  Transductive accuracy  {share(facts['transductive_accuracy'])}")
    if choice := facts["model_choice"]:
        lines.append(
            f"  Chosen model           {facts['model']}, weight decay {facts['settings']['weight_decay']:g}, "
            f"feature noise {facts['settings']['feature_noise']:g}: the best of {len(choice['trials'])} trials"
        )
        if choice["kernel"] and choice["kernel"]["is_joined"]:
            lines.append(f"  Joined with            kernel ridge regression, penalty {choice['kernel']['penalty']:g}")
    if chosen := facts["chosen_epoch"]:
        # A checkpoint may lie within an epoch, where nothing was recorded.
        score = "".join(f", {entry[measure]:.1%}," for entry in facts["by_epoch"] if entry["epoch"] == chosen)
        lines.append(
            f"  Chosen epoch           {chosen:.4g}: the best {measure.replace('_', ' ')}{score} on held-out rows"
        )
    lines.append(f"Wrote the model and its card to {facts['out']}.")
    suggestions = [command_line("predict", facts["out"], "INPUT")]
    if "commit_url" in facts:
        lines.append(f"Pushed it: {facts['commit_url']}")
    else:
        suggestions.append(command_line("push", facts["out"], "YOUR_NAME/MODEL"))
    return with_next_steps(lines, suggestions)
