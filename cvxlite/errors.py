"""The errors that a user's model or data can raise."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from importlib import import_module
from os import PathLike
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .certificate import Certificate


class Error(Exception):
    """Something is wrong with the model, the data or the call."""


class NotConvexError(Error):
    """The model is not proved convex on its feasible set; `certificate` says why."""

    def __init__(self, certificate: "Certificate") -> None:
        super().__init__(certificate)
        self.certificate = certificate

    def __str__(self) -> str:
        convex = self.certificate.convex
        return f"the model is {'not' if convex.verdict == 'no' else 'not proved'} convex: {convex.reason}"


@contextmanager
def within_memory() -> Iterator[None]:
    """Running out of memory, of stack or of float64's range is an error in the model."""
    try:
        yield
    except MemoryError as error:
        raise Error(f"the model is too large for this machine's memory. {error}") from None
    except RecursionError:
        raise Error("the model nests its expressions too deeply") from None
    except OverflowError:
        raise Error("the model's numbers overflow: change the units of its data") from None


@contextmanager
def reading(path: object) -> Iterator[None]:
    """Whatever goes wrong while a local file is read becomes an error that names it."""
    if not isinstance(path, str | PathLike):
        raise Error(f"a file is given by its path, not by a {type(path).__name__}")
    if "://" in str(path):
        raise Error(f"{path} is a URL; download the file and give its path")
    try:
        yield
    except (Error, KeyboardInterrupt, SystemExit):
        raise
    except UnicodeDecodeError:
        raise Error(f'{path} is not UTF-8 text; save it with the encoding UTF-8 ("CSV UTF-8" in Excel)') from None
    except MemoryError as error:
        raise Error(f"{path} is too large for this machine's memory. {error}") from None
    except BaseException as error:  # Libraries report damage with errors of many types, Rust's panics among them.
        raise Error(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or nothing."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    nearest = get_close_matches(name.lower(), by_lower_case, n=1)
    return f" Did you mean {by_lower_case[nearest[0]]}?" if nearest else ""


def in_words(items: Sequence[object], most: int, count: int | None = None) -> str:
    """As in "a, b and 3 more". `count` is how many there are, if `items` are only the first."""
    shown = [str(item) for item in items[:most]]
    if (left_out := (count or len(items)) - len(shown)) > 0:
        shown.append(f"{left_out} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        raise Error(f'this needs {module}: install cvxlite with its "{extra}" extra, as cvxlite[{extra}]') from error
