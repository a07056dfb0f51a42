"""The two folders that are made from the scorecards: pages for people, and results for other programs."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ab_assets import documents
from ab_assets.atomic import write_bytes
from ab_assets.fingerprints import fingerprint
from ab_assets.host import Host
from ab_assets.pipeline.results import result_files
from ab_assets.report.pages import site
from ab_assets.scorecard.day_files import Entry
from ab_assets.scorecard.stamps import stamp_of, verified
from ab_assets.scorecard.standing import Standing

_SUFFIXES = (".html", ".csv", ".json", ".parquet")
File = tuple[str, str, Callable[[], str | bytes]]  # its path in the folder, its version, and how to make it


@dataclass
class Output:
    """A folder of files, each written only when its version changes or it is no longer as it was written."""

    folder: Path
    files: list[File]

    @property
    def _index_path(self) -> Path:
        return self.folder.with_name(f"{self.folder.name}.json")

    @cached_property
    def _index(self) -> dict[str, Entry]:
        return dict(documents.read_if_whole(self._index_path).get("files", {}))

    @cached_property
    def _current(self) -> dict[str, Entry]:
        current = {}
        for path, version, _ in self.files:
            entry = self._index.get(path)
            if entry and entry["version"] == version and (stamp := verified(self.folder / path, entry["stamp"])):
                current[path] = Entry(version=version, stamp=stamp)
        return current

    @property
    def _unwanted(self) -> list[str]:
        """Without an index, any file of a kind that it holds may be a leftover."""
        written: Iterable[str] = self._index or (
            path.relative_to(self.folder).as_posix() for path in self.folder.rglob("*") if path.suffix in _SUFFIXES
        )
        return sorted(set(written) - {path for path, _, _ in self.files})

    @property
    def version(self) -> str:
        return fingerprint([file[:2] for file in self.files])

    def outdated(self) -> list[object]:
        """What `write` would change."""
        return [*(file[:2] for file in self.files if file[0] not in self._current), *self._unwanted]

    def write(self) -> None:
        index = dict(self._current)
        for path, version, content in self.files:
            if path not in index:
                made = content()
                write_bytes(self.folder / path, made.encode() if isinstance(made, str) else made, durable=False)
                index[path] = Entry(version=version, stamp=stamp_of(self.folder / path))
        for path in self._unwanted:
            (self.folder / path).unlink(missing_ok=True)
        if index != self._index:
            documents.write(self._index_path, {"files": index}, durable=False)


def pages_of(host: Host, standings: Mapping[str, Standing]) -> Output:
    return Output(host.layout.pages, list(site(list(standings.values()))))


def results_of(host: Host, standings: Mapping[str, Standing]) -> Output:
    return Output(host.layout.results, list(result_files(host, standings)))
