"""A region's database, through ADBC. No error quotes its URL, or anything that the server said of a row."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from importlib import import_module
from importlib.util import find_spec
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any, TypeVar

import pyarrow
from adbc_driver_manager import dbapi

from ab_assets.config.environment import expanded
from ab_assets.errors import InputError

Result = TypeVar("Result")

_LONGEST_TO_CONNECT = timedelta(seconds=20)
_BY_PATH = ("sqlite", "duckdb")
_WITH_BACKTICKS = ("mysql", "bigquery", "databricks")
_BROKEN_OFF = "server closed|terminating connection|connection.* (reset|lost|closed)|no connection|could not receive"
_CAUSES = {
    "authentication|password supplied|pg_hba|role .* does not exist": "the server refused the user or the password",
    "database .* does not exist": "the server has no such database",
    "too many (clients|connections)|connection slots": "the server takes no more connections",
    "starting up|shutting down|recovery mode": "the server is starting or stopping",
    "Connection refused|could not translate|No route|unreachable|timeout expired": "the server cannot be reached",
    _BROKEN_OFF: "the server broke off",
    "SSL|certificate": "no secure connection could be made",
    "statement timeout|canceling statement": "the server cancelled it",
    "read-only transaction": "it tries to change something",
    "permission denied": "the user is not allowed to",
}


class Session:
    """One connection. A thread of its own makes each call, since a driver may wait for a silent server for ever."""

    def __init__(self, region: str, timeout: timedelta) -> None:
        self._key, self._timeout = f"regions.{region}.database", timeout
        self._calls: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._thread = Thread(target=self._serve, daemon=True)
        self._connection: Any = None
        self._cursor: Any = None
        self._is_stuck, self.scheme = False, ""

    def _serve(self) -> None:
        while call := self._calls.get():
            call()
        for opened in filter(None, (self._cursor, self._connection)):
            with suppress(dbapi.Error):
                opened.close()

    def _call(self, action: str, function: Callable[[], Result], timeout: timedelta | None = None) -> Result:
        answer: SimpleQueue[Result | Exception] = SimpleQueue()

        def call() -> None:
            try:
                answer.put(function())
            except Exception as error:
                answer.put(error)

        self._calls.put(call)
        seconds = (timeout or self._timeout).total_seconds()
        try:
            result = answer.get(timeout=seconds)
        except Empty:
            self._is_stuck = True
            mend = "Check that it is up" if timeout else "Check the server, index `time`, or raise `database_timeout`"
            raise InputError(f"Cannot {action}: the server gave no answer in {seconds:g} s. {mend}.") from None
        if isinstance(result, Exception):
            raise self._explained(action, result) from None
        return result

    def _explained(self, action: str, error: Exception) -> InputError:
        if isinstance(error, InputError):
            return error
        state, said = getattr(error, "sqlstate", None) or "", str(error)
        # Before any row is read, class 42 is a name that is unknown, bad syntax, or no privilege.
        if state.startswith("42") and (line := re.search(r"Failed to prepare query: ERROR:\s+(.*)", said)):
            return InputError(f"Cannot {action}: {line[1]}. Mend the query, or the user's privileges.")
        if cause := next((cause for signs, cause in _CAUSES.items() if re.search(signs, said)), None):
            return InputError(f"Cannot {action}: {cause}. Check the server, and `{self._key}`.")
        if not self._cursor:
            return InputError(f"Cannot {action}. Check its URL, and that the ADBC driver for its scheme is installed.")
        return InputError(f"Cannot {action}: it failed. Run it yourself to see why: that message may quote a row.")

    def connect(self, url: str) -> None:
        try:
            url = expanded(url)
        except InputError as error:
            raise InputError(f"Cannot connect to `{self._key}`: {error}") from None
        if not (scheme := re.match(r"([a-z]\w*)(\+\w+)?://", url)):
            raise InputError(f"`{self._key}` is not a URL such as postgresql://user:password@host/name. Mend it.")
        self.scheme, rest = "postgresql" if scheme[1] == "postgres" else scheme[1], url[scheme.end() :]

        def connect() -> None:
            target = rest if self.scheme in _BY_PATH else f"{self.scheme}://{rest}"
            package = f"adbc_driver_{self.scheme}"
            self._connection = (import_module(f"{package}.dbapi") if find_spec(package) else dbapi).connect(target)
            self._cursor = self._connection.cursor()
            if self.scheme == "postgresql":
                self._cursor.execute("set transaction isolation level repeatable read, read only")

        self._thread.start()
        self._call(f"connect to `{self._key}`", connect, min(self._timeout, _LONGEST_TO_CONNECT))

    def close(self) -> None:
        self._calls.put(None)
        if self._is_stuck and self._cursor:
            Thread(target=self._cancel, daemon=True).start()
        elif self._thread.is_alive() and not self._is_stuck:
            self._thread.join(_LONGEST_TO_CONNECT.total_seconds())

    def _cancel(self) -> None:
        with suppress(dbapi.Error):
            self._cursor.adbc_cancel()

    def identifier(self, name: str) -> str:
        mark = "`" if self.scheme in _WITH_BACKTICKS else '"'
        return mark + name.replace(mark, 2 * mark) + mark

    def rows(self, query: str) -> tuple[Any, Iterator[Any]]:
        """The Arrow schema of a query, and its batches."""

        def start() -> Any:
            self._cursor.execute(query)
            return self._cursor.fetch_record_batch()

        reader = self._call("run its `query`", start)
        return reader.schema, iter(lambda: self._call("run its `query`", lambda: next(reader, None)), None)

    def table(self, query: str) -> Any:
        schema, batches = self.rows(query)
        return pyarrow.Table.from_batches(batches, schema)


@contextmanager
def connected(region: str, url: str, timeout: timedelta) -> Iterator[Session]:
    """A session that never commits."""
    session = Session(region, timeout)
    try:
        session.connect(url)
        yield session
    finally:
        session.close()
