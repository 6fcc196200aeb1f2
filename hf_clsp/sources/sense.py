"""The check after every reader: do the classes, the voters and the true labels make sense?

Readers go by names and layouts, and can be wrong. A doubt ends here in a better decision, or in an error that names
the cause. What the user states, with a class list or a column's name, is never doubted.
"""

import re
from collections import Counter, defaultdict

import numpy as np

from hf_clsp.core.columns import TEXT_NAMES, plain_name
from hf_clsp.core.errors import InputError, listing, option
from hf_clsp.core.names import fold, is_class_number, without_zero_decimal
from hf_clsp.runtime.messages import logger
from hf_clsp.sources.labels import Labels, Spelling
from hf_clsp.sources.names import ITEM_NAMES, VOTER_NAMES, names_a_person, names_a_respondent, names_an_item

# An object's key, a printed array, or a list inside another text.
_CODE = re.compile(r"""['"]\s*:\s*[\d\['"{]|\w\(\[|\[\s*['"]|['"]\s*[\]}]|^\{.*:.*\}$""")
_WITH_SCORE = re.compile(r".+[:=(]\s*0?\.\d+\)?")
_SENTENCE = re.compile(r"(\S+\s){4,}\S+[.!?]")
_EXCUSE = re.compile(r"(sorry|i apologi[sz]e|as an ai|unfortunately|i(.m| am| can.?n?o?t| do.?n.?t| do not))\b.* .* ")
# These may be classes, but programs also write them for a failure.
_MAY_BE_NO_ANSWER = re.compile(
    r"\W*(none|na|unk|unknown|unsure|unclear|undecided|error|invalid|failed|refused|refusal|missing|empty|skip|tie|"
    r"timeout|not_applicable|not_sure|null|nan|(i_)?(don.?t|do_not|can.?t|cannot|unable_to)_(know|tell|say|determine))\W*"
)
_LIKELY_NO_ANSWER = re.compile(r"\W*(skipped|no_(answer|response)|undefined|api_error|error_\d{3}.*)\W*")
_PERSON = re.compile(r"[^@\s]+@[^@\s]+\.\w+|A[0-9A-Z]{11,20}|(user|annotator|worker|rater|coder|judge)[ _-]?\d+")
_FEWEST_TO_JUDGE = 10
_ROWS_TO_COMPARE = 3000
# A real voter differs from a narrow majority now and then.
_FEWEST_NARROW_MAJORITIES = 30


def check_classes(columns: list[Labels]) -> None:
    """Without a class list, any spelling would become a class."""
    uses: Counter[str] = Counter()
    for labels in columns:
        for spelling, count in zip(labels.spellings, np.bincount(labels.codes).tolist(), strict=True):
            uses[fold(str(spelling))] += count
    few_sentences = 2 * sum(bool(_SENTENCE.fullmatch(f"{name}.")) for name in uses) < len(uses)
    for labels in columns:
        for code, spelling in enumerate(labels.spellings):
            doubt = _doubt_of_label(spelling)
            if not doubt and labels.are_votes and isinstance(spelling, str):
                doubt = _doubt_of_vote(spelling, uses, few_sentences=few_sentences)
                doubt = doubt or _doubt_of_failure(spelling, columns, uses)
            if doubt:
                raise InputError(
                    f"{labels.first_use(code)} holds {spelling!r:.80}, {doubt}. If it is a class, list all classes "
                    f"with {option('classes')}."
                )
    if votes := [labels for labels in columns if labels.are_votes and labels.spellings]:
        _check_classes_of_votes(votes, uses)
        for labels in votes:
            _check_is_no_voter_column(labels, [each for each in columns if each.column != labels.column])


def check_spellings(uses: dict[str, Counter[str]]) -> None:
    """Slips of letter case are rare, and a habit touches most classes. `Polish` beside `polish` is neither."""
    mixed = [alike.most_common(2) for alike in uses.values() if len(alike) > 1]
    for (first, most), (second, count) in mixed if 3 * len(mixed) <= len(uses) else ():
        if 2 * count >= _FEWEST_TO_JUDGE and 3 * count >= most:
            raise InputError(
                f"{first!r} occurs {most:,} times and {second!r} {count:,} times, so they could be one class or two. "
                f"List all classes with {option('classes')}: one of these spellings, or both."
            )


def check_voters_are_no_items(voters: list[str], others: list[str]) -> None:
    """A survey tool writes a row for each person, and a column for each item."""
    has_items = any(plain_name(name) in (*ITEM_NAMES, *TEXT_NAMES) for name in others)
    are_items = 2 * sum(map(names_an_item, voters)) > len(voters)
    has_people = any(map(names_a_respondent, others)) and not any(map(names_a_person, voters))
    if len(voters) > 1 and ((are_items and not has_items) or (has_people and (are_items or not has_items))):
        raise InputError(
            f"The columns {listing(voters, most=3)} look like items, and each row like one person's answers. Swap "
            f"rows and columns, so that each item has a row. If they are voters, give {option('vote_columns')}."
        )


def find_majority(voters: list[Labels]) -> str | None:
    """The column that only repeats the majority of the other columns."""
    rows: dict[int, list[tuple[int, str]]] = defaultdict(list)
    for place, labels in enumerate(voters if len(voters) > 3 else ()):
        names, first = list(map(_class_key, labels.spellings)), labels.rows < _ROWS_TO_COMPARE
        for row, code in zip(labels.rows[first].tolist(), labels.codes[first].tolist(), strict=True):
            rows[row].append((place, names[code]))
    return next((each.column for place, each in enumerate(voters) if _is_majority(place, each.column, rows)), None)


def share_among(truth: Labels, given: list[Labels]) -> float:
    """The share of true labels that some row has as a vote or a candidate."""
    names = {_class_key(each) for labels in given for each in labels.declared_classes or labels.spellings}
    is_among = np.array([_class_key(each) in names for each in truth.spellings], dtype=bool)
    return float(is_among[truth.codes].mean()) if len(truth.codes) else 1


def check_truth(truth: Labels, given: list[Labels]) -> None:
    are_names = not any(is_class_number(_class_key(each)) for labels in (truth, *given) for each in labels.spellings)
    if (
        are_names
        and len(truth.codes) >= _FEWEST_TO_JUDGE
        and len(truth.spellings) > 1
        and not share_among(truth, given)
    ):
        raise InputError(
            f"Column {truth.column!r} holds {listing(truth.spellings, most=3)}, and no vote names any of its values. "
            f"If these are not the true labels, rename the column. If they are, give {option('label_column')}."
        )


def without_summaries(labels: Labels) -> Labels:
    """Where rows or lists name their voters, one of those may be called `majority`."""
    names = [name for name in labels.voter_names if re.fullmatch(r"majority(_vote)?|consensus|mv", plain_name(name))]
    if labels.voters is None or not names or len(names) == len(labels.voter_names):
        return labels
    logger.warning(f"The votes of {listing(names)} only sum up the others, and are not counted.")
    return labels.keep(~np.isin(labels.voters, [labels.voter_names.index(name) for name in names]))


def _class_key(spelling: Spelling) -> str:
    return fold(without_zero_decimal(str(spelling)))


def _doubt_of_label(spelling: Spelling) -> str | None:
    if not isinstance(spelling, str):
        is_measure = isinstance(spelling, float) and not spelling.is_integer()
        is_measure = is_measure and not (1 < abs(spelling) < np.inf and round(spelling, 3) == spelling)
        return "which looks like a score or a measurement, not a class" if is_measure else None
    # An interval such as `[0, 5)` opens and closes with different brackets.
    opened, closed = (sum(map(spelling.count, brackets)) for brackets in ("([{", ")]}"))
    if _CODE.search(spelling) or (opened != closed and re.search(r"[\[\]{}]|\w\(", spelling)):
        return "which looks like a piece of a list or an object that could not be read"
    if _WITH_SCORE.fullmatch(spelling):
        return 'which looks like a label with a score. Write scores as an object, such as {"cat": 0.7}'
    if _is_garbled(spelling):
        return "which looks like text in the wrong encoding, as when a file mixes two. Save all of it as UTF-8"
    return None


def _is_garbled(text: str) -> bool:
    """Whether it is UTF-8 that was read as Windows-1252, or lost a letter."""
    try:
        return "\ufffd" in text or text.encode("cp1252").decode() != text
    except UnicodeError:
        return False


def _doubt_of_vote(spelling: str, uses: Counter[str], *, few_sentences: bool) -> str | None:
    name = fold(spelling)
    pieces = [piece for piece in re.split(r"[,#/+|;&]| or | and ", name) if piece.strip()]
    are_classes = [fold(piece) in uses for piece in pieces]
    if len(pieces) > 1 and (all(are_classes) or (any(are_classes) and "|" in name)):
        return f"which could be several labels. Say what stands between them with {option('separator')}"
    if len(words := name.split()) > 1 and all(uses[word] >= uses[name] for word in words):
        return f"which could be several labels. Say so with {option('separator')} space"
    if len(pieces) > 1 and are_classes[0] and " / " in name:
        return f"which could be several labels, or a class below {pieces[0].strip()!r}"
    # As in `cat, because it purrs` and `My guess: cat`.
    clauses = re.split(r"[.,:;(] ?| - ", name)
    has_class = len(clauses) > 1 and name.count(" ") > 1 and any(fold(each) in uses for each in clauses)
    is_sentence = _SENTENCE.fullmatch(spelling) and (uses[name] == 1 or few_sentences)
    if is_sentence or (has_class and uses[name] == 1) or (few_sentences and _EXCUSE.match(name)):
        return "which looks like a sentence. With a class list, --skip-unknown-labels reads it as no vote"
    return None


def _doubt_of_failure(spelling: str, columns: list[Labels], uses: Counter[str]) -> str | None:
    """Such a word is a class if the true labels use it, or several voters write it like the other classes."""
    is_likely = _LIKELY_NO_ANSWER.fullmatch(plain_name(spelling))
    if not (is_likely or _MAY_BE_NO_ANSWER.fullmatch(plain_name(spelling))) or len(uses) < 3:
        return None
    users: set[object] = set()
    for labels in columns:
        is_it = np.isin(labels.codes, [code for code, each in enumerate(labels.spellings) if each == spelling])
        if is_it.any() and not labels.are_votes:
            return None
        users |= set() if labels.voters is None else {labels.voter_names[each] for each in set(labels.voters[is_it])}
    others = [str(each) for labels in columns for each in labels.spellings if each != spelling]
    stands_out = not spelling[0].isalpha() or (spelling.isupper() and not any(map(str.isupper, others)))
    stands_out = stands_out or (spelling == "None" and all(map(str.islower, others)))
    if is_likely or stands_out or len(users) == 1 < len({name for labels in columns for name in labels.voter_names}):
        return "which may mean that there is no answer. With a class list, --skip-unknown-labels reads it as no vote"
    return None


def _check_classes_of_votes(votes: list[Labels], uses: Counter[str]) -> None:
    columns, names = listing(dict.fromkeys(labels.column for labels in votes)), listing(uses, most=3)
    way_out = f"Name the answers with {option('candidates_column')}, or list the classes with --classes."
    voters = {fold(name) for labels in votes for name in labels.voter_names if not is_class_number(name)}
    spellings = {str(each) for labels in votes for each in labels.spellings}
    if (len(uses) > 2 and uses.keys() <= voters) or 2 * sum(map(bool, map(_PERSON.fullmatch, spellings))) > len(uses):
        raise InputError(f"The votes in {columns} are {names}, which look like voters' names. {way_out}")
    if len(uses) == 1 and uses.total() >= _FEWEST_TO_JUDGE:
        raise InputError(f"Every vote in {columns} is {names}, and one class leaves nothing to choose. {way_out}")


def _check_is_no_voter_column(votes: Labels, others: list[Labels]) -> None:
    """A column `worker` that shares no label with the other columns says who answered."""
    own, rest = ({_class_key(each) for labels in part for each in labels.spellings} for part in ([votes], others))
    is_apart = min(len(own), len(rest)) > 1 and own.isdisjoint(rest) and len(votes.codes) >= _FEWEST_TO_JUDGE
    if is_apart and plain_name(votes.column) in VOTER_NAMES:
        raise InputError(
            f"Column {votes.column!r} holds {listing(votes.spellings, most=3)}, which look like voters' names: no "
            f"other column has them as labels. Give --votes, and name the answers with {option('candidates_column')}. "
            "If they are classes, list all with --classes."
        )


def _is_majority(voter: int, column: str, rows: dict[int, list[tuple[int, str]]]) -> bool:
    narrow, tie_rules = 0, {"none of them", "the first voter's", "the first by name"}
    for votes in rows.values():
        own = [name for place, name in votes if place == voter]
        if not (counts := Counter(name for place, name in votes if place != voter).most_common()):
            continue
        best = [name for name, count in counts if count == counts[0][1]]
        if len(best) > 1:
            fits = {"none of them": not set(own) & set(dict(counts)), "the first voter's": own == best[:1]}
            tie_rules &= {rule for rule, holds in (fits | {"the first by name": own == [min(best)]}).items() if holds}
        elif own != best:
            return False
        else:
            narrow += len(counts) > 1 and counts[0][1] - counts[1][1] == 1
    if narrow >= _FEWEST_NARROW_MAJORITIES and not tie_rules:
        raise InputError(
            f"Column {column!r} always agrees with the majority of the other voters, so it may have been made from "
            f"them. Name the real voters with {option('vote_columns')}."
        )
    return narrow >= _FEWEST_NARROW_MAJORITIES
