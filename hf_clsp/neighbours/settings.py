"""What the user may choose about the search. `--help` imports this."""

from hf_clsp.core.errors import InputError
from hf_clsp.core.pruning_methods import ADAPTIVE_K

EXACT, AUTO = "exact", "auto"


def default_k(num_rows: int) -> int:
    return max(min(ADAPTIVE_K, num_rows - 1), 1)


def index_name(index: str) -> str:
    """faiss's factory strings, unlike our own two names, depend on their letter case."""
    if not isinstance(index, str) or not index.strip():
        raise InputError(f"Unknown index {index!r}. Choose exact or auto, or give a faiss factory string.")
    return name.lower() if (name := index.strip()).lower() in (EXACT, AUTO) else name
