"""A user's own class, named on the command line as `module:Class` or `path/to/file.py:Class`."""

import importlib
import sys
from pathlib import Path
from types import ModuleType

from hf_clsp.core.errors import InputError, cause, listing


def names_a_class(name: object) -> bool:
    """Whether a name is meant for `import_class`, and so is none of our own."""
    return isinstance(name, str) and ":" in name


def import_class(name: str) -> type:
    """The class. As with `python -m`, a module in the current folder is found without being installed."""
    location, _, class_name = (part.strip() for part in name.rpartition(":"))
    is_file = location.endswith(".py")
    if not class_name.isidentifier() or not (is_file or all(part.isidentifier() for part in location.split("."))):
        raise InputError(f"Cannot read {name!r} as the name of a class. Write module:Class or path/to/file.py:Class.")
    module = _import_file(Path(location).expanduser().absolute()) if is_file else _import(location, Path.cwd())
    if not isinstance(found := getattr(module, class_name, None), type):
        own = [
            key for key, each in vars(module).items() if isinstance(each, type) and each.__module__ == module.__name__
        ]
        raise InputError(f"{location} has no class {class_name!r}. It defines {listing(own) or 'no class'}.")
    return found


def _import_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise InputError(f"There is no file {str(path)!r}. Check the part before the colon.")
    module = _import(path.stem, path.parent)
    if not path.samefile(getattr(module, "__file__", None) or path.parent):
        raise InputError(f"Another Python module is already called {path.stem!r}. Rename {path}.")
    return module


def _import(module: str, folder: Path) -> ModuleType:
    # The folder stays, for imports inside the class's methods. At the end, it cannot hide an installed package.
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    importlib.invalidate_caches()
    try:
        return importlib.import_module(module)
    except (ImportError, SyntaxError) as error:
        raise InputError(
            f"Cannot import {module!r}: {cause(error)}. The module and all that it imports must be installed, or be "
            f"in {folder}."
        ) from error
