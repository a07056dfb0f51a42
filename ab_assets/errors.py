"""The errors that users are meant to read. Their text never holds a row's content."""

import difflib
from collections.abc import Iterable


class AbError(Exception):
    """Shown as a message, without a traceback."""

    exit_status = 2


class InputError(AbError):
    """The config or a data file needs mending."""


class NotReadyError(AbError):
    """That scorecard is not there yet."""

    exit_status = 3


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence to append to a message, or nothing when no choice is close."""
    by_folded = {choice.casefold(): choice for choice in choices}
    close = difflib.get_close_matches(word.casefold(), by_folded, n=1)
    return f" Did you mean `{by_folded[close[0]]}`?" if close else ""
