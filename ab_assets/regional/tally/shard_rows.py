"""A shard's rows of each table and day, under the experiment's unit."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ab_assets.metrics.experiment import Experiment
from ab_assets.metrics.metric import Labels
from ab_assets.regional.key_arrays import run_starts, stable_order
from ab_assets.regional.keys import NO_KEY, Keys
from ab_assets.regional.reader.plan import id_column
from ab_assets.regional.store.facts import BlockPlace, Slice


def all_rows(place: BlockPlace, block: Slice) -> slice:
    """Where a block's rows lie in its part, those without an id included. `block` is the unsharded slice."""
    return slice(int(block.starts[0]) - place.missing_ids, int(block.starts[-1]))


class Rekeyed:
    """Stands in for a `Slice`, with the rows ordered and sharded by another id column than the table's own."""

    def __init__(self, place: BlockPlace, column: str, shard: int, shards: int) -> None:
        self._block = Slice(place)
        self.dated, self.dates_only = self._block.dated, self._block.dates_only
        rows = all_rows(place, self._block)
        keys = self._block.whole(column)[rows]
        self.missing_ids = int(np.count_nonzero(keys == NO_KEY)) if shard == 0 else 0
        least, most = max((shard << 64) // shards, 1), ((shard + 1) << 64) // shards - 1
        own = np.flatnonzero((keys >= np.uint64(least)) & (keys <= np.uint64(most)))
        order, self.row_keys = stable_order(keys[own])
        self._rows = own[order] + rows.start
        self.starts = np.flatnonzero(np.append(run_starts(self.row_keys), True))
        self.keys: Keys = self.row_keys[self.starts[:-1]]
        self._columns: dict[str, NDArray[Any]] = {}

    def whole(self, name: str) -> NDArray[Any]:
        if name not in self._columns:
            self._columns[name] = self._block.whole(name)[self._rows]
        return self._columns[name]

    column = whole

    def labels(self, name: str) -> Labels:
        return Labels(self.whole(name), self._block.labels(name).texts)


Block = Slice | Rekeyed


class ShardRows:
    """Opens a shard's blocks. The day `None` holds the rows of a table without times."""

    def __init__(
        self,
        experiment: Experiment,
        places: Mapping[str, Mapping[date | None, Sequence[BlockPlace]]],
        shard: int,
        shards: int,
    ) -> None:
        self.experiment, self.places, self.shard, self.shards = experiment, places, shard, shards

    def of(self, table: str, day: date | None) -> list[Block]:
        places = self.places[table].get(day, ())
        if name := self.experiment.own_unit(table):
            return [Rekeyed(place, id_column(name).id, self.shard, self.shards) for place in places]
        return [Slice(place, self.shard, self.shards) for place in places]
