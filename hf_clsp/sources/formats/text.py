"""The text of a file."""

import codecs
from pathlib import Path

from bs4.dammit import UnicodeDammit

from hf_clsp.core.errors import InputError, option
from hf_clsp.plumbing.progress import notify

MOST_TEXT_BYTES = 1 << 30


def read_text(path: Path, encoding: str | None = None) -> str:
    if not path.is_file():
        raise InputError(f"There is no file {str(path)!r}. Check the path.")
    if (size := path.stat().st_size) > MOST_TEXT_BYTES:
        raise InputError(
            f"{path} has {size:,} bytes, and the limit for text is {MOST_TEXT_BYTES:,}. Save it as Parquet."
        )
    if not size:
        return ""
    try:
        stated = [codecs.lookup(encoding).name] if encoding else []
    except LookupError as error:
        raise InputError(f"Unknown encoding {encoding!r}. Give a name such as utf-8, cp1251 or shift_jis.") from error
    decoded = UnicodeDammit(path.read_bytes(), known_definite_encodings=stated, user_encodings=["utf-8", "cp1252"])
    if not (decoded.original_encoding or "utf").startswith(("utf", *stated)):
        notify(
            f"{path.name} is read as {decoded.original_encoding}. If its letters look wrong, give {option('encoding')}."
        )
    return decoded.unicode_markup or ""
