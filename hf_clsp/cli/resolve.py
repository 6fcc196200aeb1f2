"""`hf-clsp resolve`."""

from argparse import ArgumentParser, Namespace

from hf_clsp.cli import answers
from hf_clsp.cli.help import put_first
from hf_clsp.cli.options import (
    add_feature_options,
    add_index_option,
    add_output_options,
    add_set_options,
    add_source_options,
    path,
)
from hf_clsp.cli.outcome import SILENCE, Outcome
from hf_clsp.resolving.settings import ResolvingSettings

HELP = "turn votes, scores or candidate sets into one label for each row, and write a dataset folder"
_FEATURE_FLAGS = ("encoder", "image_column", "text_column", "feature_columns")


def add_arguments(parser: ArgumentParser) -> None:
    add_output_options(parser)
    group = parser.add_argument_group("resolving")
    add = group.add_argument
    add("--within-sets", action="store_true", help="choose only among the labels that were proposed for a row")
    add("--class-descriptions", type=path, metavar="FILE", help="a table of `class` and `description`")
    add("--class-template", metavar="TEXT", help="a sentence around each class name; for pictures 'a photo of a {}.'")
    add(
        "--min-accuracy",
        type=float,
        metavar="A",
        help="mark the most rows that hold this accuracy, with 95%% confidence; see `hf-clsp audit`",
    )
    add("--answers", metavar="DIR", help="an earlier folder of the same data, whose audits and reviews carry over")
    answers.add_conflict_options(group)
    add_index_option(group, "exact, and auto beyond 100,000 rows")
    add_source_options(parser)
    add_set_options(parser)
    add_feature_options(parser)
    parser.set_defaults(any_labels=True)
    put_first(
        parser,
        "--out",
        "--vote-columns",
        "--label-column",
        "--classes",
        "--text-column",
        "--image-column",
        "--min-accuracy",
        "--limit",
    )


def run(args: Namespace) -> Outcome:
    settings = ResolvingSettings(args.within_sets, None, args.min_accuracy, args.index, args.seed, args.class_template)

    from datasets import DatasetDict

    from hf_clsp.answers.carry import with_carried_answers
    from hf_clsp.api.stages import caches_of
    from hf_clsp.cli import stages
    from hf_clsp.embedding.class_names import encoder_that_knows_words
    from hf_clsp.embedding.embed import has_features
    from hf_clsp.resolving.resolve import checked_settings, search_for_resolving
    from hf_clsp.resolving.resolver import needs_names
    from hf_clsp.runtime.messages import logger
    from hf_clsp.runtime.sharing import together
    from hf_clsp.sources.splits import require_candidates

    with together() as team:
        stages.check_output(args)
        require_candidates(data := stages.read_data(args))
        if args.answers is not None:
            data = DatasetDict(with_carried_answers(dict(data), args.answers, answers.on_conflict(args)))
        settings = checked_settings(data, settings, args.class_descriptions)
        stages.check_answers_kept(data, args)
        if needs_names(data["train"]) and not args.text_column:
            args.encoder = encoder_that_knows_words(data, args.encoder, args.image_column)
        if any(getattr(args, flag) for flag in _FEATURE_FLAGS) or has_features(data):
            data = stages.embed_data(data, args)
        else:
            logger.info("The data has no features, so only its labels are used.")
        finish = search_for_resolving(dict(data), settings, caches_of(args.source, args.out))
        return SILENCE if team.rank else stages.write_resolved(finish(), args)
