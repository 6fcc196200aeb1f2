"""The text of a file."""

from pathlib import Path

from bs4.dammit import UnicodeDammit

from hf_clsp.core.errors import InputError, option
from hf_clsp.runtime.messages import logger
from hf_clsp.sources.formats.archives import decompressed

MOST_TEXT_BYTES = 1 << 30


def read_text(path: Path, encoding: str | None = None) -> str:
    if not path.is_file():
        raise InputError(f"There is no file {str(path)!r}. Check the path.")
    plain = decompressed(path)
    if (size := plain.stat().st_size) > MOST_TEXT_BYTES:
        raise InputError(
            f"{path} has {size:,} bytes, and the limit for text is {MOST_TEXT_BYTES:,}. Save it as Parquet."
        )
    if not size:
        return ""
    text = _as_stated(plain.read_bytes(), encoding, path) if encoding else _as_usual(plain.read_bytes(), path)
    if 10 * text.count("\0", 0, 100) > len(text[:100]):
        raise InputError(
            f"{path} holds many zero bytes, so it is not plain text. If it was saved as UTF-16, give "
            f"{option('encoding')} utf-16-le or utf-16-be. Otherwise save it again as UTF-8."
        )
    return text


def _as_stated(content: bytes, encoding: str, path: Path) -> str:
    try:
        return content.decode(encoding).removeprefix("\ufeff")
    except LookupError as error:
        raise InputError(f"Unknown encoding {encoding!r}. Give a name such as utf-8, cp1251 or shift_jis.") from error
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"Line {line} of {path} is not valid {encoding}. Correct {option('encoding')}, or leave it out."
        ) from error


def _as_usual(content: bytes, path: Path) -> str:
    decoded = UnicodeDammit(content, user_encodings=["utf-8", "cp1252"])
    if not (decoded.original_encoding or "utf").startswith("utf"):
        logger.warning(
            f"{path.name} is read as {decoded.original_encoding}. If its letters look wrong, give {option('encoding')}."
        )
    return decoded.unicode_markup or ""
