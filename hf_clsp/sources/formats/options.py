"""What the readers of files need to know."""

from dataclasses import dataclass

from hf_clsp.core.errors import InputError

_DELIMITER_OF_WORD = {"tab": "\t", "\\t": "\t", "space": " "}


@dataclass(frozen=True)
class FormatOptions:
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    # Plain names by which a table's header is found. A column of sets all but proves it, and the others suggest it.
    set_names: frozenset[str] = frozenset()
    known_names: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"The decimal mark must be '.' or ',', not {self.decimal!r}.")
        delimiter_character(self.delimiter)


def delimiter_character(stated: str | None) -> str | None:
    delimiter = _DELIMITER_OF_WORD.get(stated or "", stated)
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise InputError(f"The delimiter must be one character, 'tab' or 'space', not {stated!r}.")
    return delimiter
