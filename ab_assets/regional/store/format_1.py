"""The migration of a store from format 1. It only reads that store, so a kill cannot spoil it."""

import uuid
from pathlib import Path
from typing import NamedTuple

import numpy as np
import orjson

from ab_assets import documents
from ab_assets.errors import InputError
from ab_assets.fingerprints import checksum
from ab_assets.metrics.metric import Labels
from ab_assets.regional.key_arrays import run_starts
from ab_assets.regional.keys import NO_KEY, Keys
from ab_assets.regional.store.catalog import UNDATED, Catalog, Day, KeyTable, Part, TableRecord
from ab_assets.regional.store.facts import Facts, Rows, Values
from ab_assets.regional.store.rules import version_of
from ab_assets.regional.store.snapshot import SNAPSHOT


class _OldBlock(NamedTuple):
    experiment: str | None
    day: str | None
    part: int
    first_key: int
    stop_key: int
    rows: int


def migrated(store: Path, facts: Facts) -> tuple[Catalog, dict[KeyTable, Keys]]:
    """The catalog and the lists of keys. Days with aged-out rows are archived, and every file is yet to be read."""
    forgotten = np.array(documents.read(store / "forgotten.json").get("keys", []), np.uint64)
    catalog, units = Catalog(generation=1, forgotten=len(forgotten)), [forgotten]
    for name, entries in documents.read(store / SNAPSHOT)["entries"].items():
        table = catalog.tables[name] = TableRecord()
        for file, entry in entries.items():
            if not len(forgotten) and entry["forgotten"] != checksum(b"")[:20]:
                raise InputError(f"{store / 'forgotten.json'} is gone, though units were forgotten. Restore it.")
            part, blocks = uuid.uuid4().hex, [_OldBlock(*block[:6]) for block in entry["contents"]["blocks"]]
            described = {key: entry["contents"][key] for key in ("columns", "faults", "absent", "header")}
            catalog.parts[part] = Part(file.partition("\0")[0], part, entry["meaning"], "", **described)
            try:
                for rows in _rows(store / "facts" / entry["facts"], blocks):
                    units.append(rows.keys[run_starts(rows.keys)])
                    if sum(map(len, units[1:])) > len(units[0]):  # not for each file, which would take quadratic time
                        units = [_distinct(units)]
                    for chunk in facts.add(rows.without(forgotten), part):
                        day = table.days.setdefault(chunk.day, Day())
                        day.chunks, day.rows = day.chunks + catalog.add([chunk]), day.rows + chunk.rows
            except (OSError, ValueError, KeyError):  # its rows were retired, or are damaged
                for block in blocks:
                    day = table.days.setdefault(block.day or UNDATED, Day())
                    day.incomplete, day.rows = True, day.rows + block.rows
            for key in {block.day or UNDATED for block in blocks} & table.days.keys():
                table.days[key].archived |= entry["aged"]
                table.days[key].modified = max(table.days[key].modified, entry["modified"])
        for day in table.days.values():
            day.peak, day.version = day.rows, version_of(catalog.chunks_of(day))
    return catalog, {"forgotten": forgotten, "format_1_units": _distinct(units)}


def _distinct(units: list[Keys]) -> Keys:
    keys = np.sort(np.concatenate(units))
    return np.compress(run_starts(keys) & (keys != NO_KEY), keys)


def _rows(folder: Path, blocks: list[_OldBlock]) -> list[Rows]:
    """One file's facts. Each part is the length of a JSON header in 8 bytes, the header, and then its arrays."""
    found = []
    for part in sorted({block.part for block in blocks}):
        content = np.memmap(folder / f"{part}.arrays", mode="r")
        start = 8 + int.from_bytes(content[:8].tobytes(), "little")
        header = orjson.loads(content[8:start].tobytes())
        layout = header["arrays"].items()
        arrays = {name: np.frombuffer(content, kind, count, start + offset) for name, (kind, count, offset) in layout}
        keys, times = np.repeat(arrays.pop("keys"), np.diff(arrays.pop("starts"))), arrays.pop("time", None)
        texts = header["notes"]
        columns: dict[str, Values] = {n: Labels(a, texts[n]) if n in texts else a for n, a in arrays.items()}
        found.append(Rows(keys, times, _experiments([block for block in blocks if block.part == part]), columns))
    return found


def _experiments(blocks: list[_OldBlock]) -> Labels | None:
    if blocks[0].experiment is None:
        return None
    names = list(dict.fromkeys(block.experiment for block in blocks))
    return Labels(np.repeat([names.index(block.experiment) for block in blocks], [b.rows for b in blocks]), names)
