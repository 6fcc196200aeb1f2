"""Any text as LaTeX that pdflatex sets with no package, whatever the paper's font encoding."""

import re
import unicodedata

_SIGNS = (
    {sign: f"\\{sign}" for sign in "_%&#${}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "`": r"\`{}"}
    | {"<": "$<$", ">": "$>$", "|": "$|$", '"': "''", "“": "``", "”": "''", "’": "'", "–": r"\textendash{}"}  # noqa: RUF001
    # At the start of a row, these would be read as options of the line break before it.
    | {"*": "{*}", "[": "{[}", "]": "{]}"}
    | {"±": r"$\pm$", "•": r"$\bullet$", "○": r"$\circ$", "†": r"$\dagger$", "×": r"$\times$"}
    | {letter: f"\\{name}{{}}" for letter, name in zip("ßøØłŁæÆœŒı", "ss o O l L ae AE oe OE i".split(), strict=True)}  # noqa: SIM905
    | {
        letter: f"$\\{unicodedata.name(letter).split()[-1].lower().replace('lamda', 'lambda')}$"
        for letter in "αβγδεζηθικλμνξπρστυφχψω"
    }
)
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)


def as_latex(text: str) -> str:
    """A sign that the standard fonts lack is shown by its number, as in [U+732B]."""
    signs = unicodedata.normalize("NFC", " ".join(text.split()))
    # Two hyphens would become one dash.
    return re.sub("-(?=-)", "-{}", "".join(map(_sign, signs)))


def _sign(sign: str) -> str:
    if sign in _SIGNS or (sign.isascii() and sign.isprintable()):
        return _SIGNS.get(sign, sign)
    letter, *accents = list(unicodedata.normalize("NFD", sign))
    if letter.isascii() and letter.isalpha() and len(accents) == 1 and accents[0] in _ACCENTS:
        return f"\\{_ACCENTS[accents[0]]}{{{letter}}}"
    return f"{{[}}U+{ord(sign):04X}{{]}}"
