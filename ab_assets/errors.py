"""The errors that users are meant to read. Their text never holds a row's content."""


class AbError(Exception):
    """Shown as a message, without a traceback."""

    exit_status = 2


class InputError(AbError):
    """The config or a data file needs mending."""


class NotReadyError(AbError):
    """That scorecard is not there yet."""

    exit_status = 3
