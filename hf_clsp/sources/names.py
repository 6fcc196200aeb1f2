"""What a column's name says about its role. Names are spelled as by `plain_name`."""

import re

from hf_clsp.core.columns import plain_name

ITEM_NAMES = (
    *("item", "item_id", "task", "task_id", "question", "question_id"),
    *("example", "example_id", "image_id", "id"),
)
PEOPLE = ("annotator", "worker", "rater", "coder", "labeler", "labeller", "judge", "voter", "user")
VOTER_NAMES = tuple(role + ending for role in PEOPLE for ending in ("", "_id", "_name"))
# A list of names, beside a list of their votes.
VOTERS_NAMES = tuple(f"{name}s" for name in VOTER_NAMES)
MODEL_NAMES = ("model", "model_name", "agent")
ANSWER_NAMES = ("answer", "vote", "response", "annotation", "choice", "label", "class", "category")
SCORE_NAMES = ("score", "probability", "prob")
SCORES_NAMES = ("scores", "probabilities", "probs", "logits", "logprobs")
RULED_OUT_NAMES = ("ruled_out", "excluded", "complementary_labels", "complementary_label")
# Keys and columns that say, with true or false, that an answer does not count.
NO_VOTE_FLAGS = ("was_cancelled", "cancelled", "skipped", "rejected", "tainted", "is_rejected", "is_skipped")
# An answer with such a status is no vote.
NO_VOTE_STATUSES = frozenset(
    ("rejected", "reject", "cancelled", "canceled", "ignored", "ignore", "skipped", "expired", "discarded", "draft")
)
_PERSON = re.compile(r"(^|_)((annotator|worker|rater|coder|labell?er|judge|expert|reader|voter)|(ann_?\d|lf_|lf\d))")
_ANSWER = re.compile(r"(^|_)(votes?|answers?|labels?|annotations?|responses?|judge?ments?)_?(\d|[a-z]$|$)")
# Made from the votes, or from the truth.
_SUMMARY = re.compile(
    r"(^|_)(agreement|majority|maj|mv|plurality|winner|consensus|aggregated?|adjudicated|"
    r"(label|vote|answer|annotation|annotator|rater)s?_(final|mode|agg)|"
    r"(label|vote)s?_entropy|y_true|gt|gold|truth|"
    r"(hard|soft|final|mode|agg|aggre\w*|worse|clean|true|correct|fine|coarse|old)_(labels?|answer|class|vote)|"
    r"label_(text|name|str|counts?|counter|dist\w*))(_|$)"
)
_TRUTH = re.compile(r"(.+_)?(gold|truth|gt)(_(label|answer|annotation|annotator|standard))?")
_VOTERS = re.compile(rf"(.+_)?({'|'.join(PEOPLE)})(s|_ids|_names)")
_RESPONDENT = re.compile(
    r"(annotator|worker|rater|coder|judge|respondent|participant)(_id|_name)?|response_id|email_address"
)
_ITEM = re.compile(r"(\S+ ){3}.+|.+\?|.+\.(jpe?g|png|wav|mp[34])|(q|question|item|image|img)[ _]?\d+", re.IGNORECASE)
_COUNTS = re.compile(r"(^|_)(counts?|counter|tally|histogram)(_|$)")
_DETAIL = re.compile(
    r"(^|_|\d)(time|timestamp|seconds|duration|date|conf|confidence|notes?|comments?|reason\w*|rationales?|explanation|"
    r"ids?|name|count|n|num|number|age|gender|status)(_|\d|$)"
)


def names_a_person(name: str) -> bool:
    return bool(_PERSON.search(plain_name(name)))


def names_an_answer(name: str) -> bool:
    return bool(_ANSWER.search(plain_name(name)))


def names_a_summary(name: str) -> bool:
    return bool(_SUMMARY.search(plain_name(name)))


def names_the_truth(name: str) -> bool:
    """Such as `annotator_gold`."""
    return bool(_TRUTH.fullmatch(plain_name(name)))


def names_voters(name: str) -> bool:
    """Such as `worker_ids` and `masked_annotators`."""
    return bool(_VOTERS.fullmatch(plain_name(name)))


def names_a_respondent(name: str) -> bool:
    """Google Forms starts each response with its `Timestamp`."""
    return name == "Timestamp" or bool(_RESPONDENT.fullmatch(plain_name(name)))


def names_an_item(name: str) -> bool:
    """As a survey's heading does: a sentence, a picture, or `Q7`."""
    return bool(_ITEM.fullmatch(name)) and not names_a_person(name)


def names_a_detail(name: str) -> bool:
    """Such as `answer_time` and `rater1_confidence`."""
    return bool(_DETAIL.search(plain_name(name)))


def names_counts(name: str) -> bool:
    return bool(_COUNTS.search(plain_name(name)))


def number_in(name: str) -> str | None:
    """What tells `answer_1` from `answer_2`, and `rater_a` from `rater_b`."""
    found = re.search(r"\d+|(?<=_)[a-z]$", plain_name(name))
    return found[0] if found else None
