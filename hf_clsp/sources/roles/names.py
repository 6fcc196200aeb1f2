"""What a column's name says about votes."""

import re

from hf_clsp.core.columns import plain_name

_PERSON = re.compile(r"(^|_)((annotator|worker|rater|coder|labell?er|judge|expert|reader|voter)|(ann_?\d|lf_|lf\d))")
_ANSWER = re.compile(r"(^|_)(votes?|answers?|labels?|annotations?|responses?|judge?ments?)_?(\d|[a-z]$|$)")
# Made from the votes, or from the truth.
_SUMMARY = re.compile(
    r"(^|_)(agreement|majority|consensus|(label|vote)s?_entropy|y_true|gt|gold|truth|"
    r"(hard|soft|final|aggre\w*|worse|clean|true|correct|fine|coarse|old)_(labels?|answer|class)|"
    r"label_(text|name|str|counts?|counter|dist\w*))(_|$)"
)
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


def names_a_detail(name: str) -> bool:
    """Such as `answer_time` and `rater1_confidence`."""
    return bool(_DETAIL.search(plain_name(name)))


def names_counts(name: str) -> bool:
    return bool(_COUNTS.search(plain_name(name)))


def number_in(name: str) -> str | None:
    """What tells `answer_1` from `answer_2`, and `rater_a` from `rater_b`."""
    found = re.search(r"\d+|(?<=_)[a-z]$", plain_name(name))
    return found[0] if found else None
