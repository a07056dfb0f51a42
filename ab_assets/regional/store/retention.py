"""Facts outlive their files only while an experiment covers their days, and a month more in case of a slip."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import date, timedelta

from ab_assets.config.calendar import microseconds
from ab_assets.regional.inputs import Inputs
from ab_assets.regional.store.catalog import Catalog

_GRACE = microseconds(timedelta(days=30))


def retire_unneeded_facts(catalog: Catalog, experiments: Iterable[Inputs], now: int) -> None:
    experiments = list(experiments)
    read = {table for inputs in experiments for table in inputs.tables}
    candidates = [
        entry
        for table, entries in catalog.entries.items()
        for entry in entries.values()
        if entry.facts_size and (entry.aged or table not in read)
    ]
    if not candidates:
        return
    needed = {
        entry.facts
        for inputs in experiments
        for table in inputs.tables
        for entry in inputs.entries(table, inputs.experiment.last_day or date.max).values()
    }
    changed = False
    for entry in candidates:
        since = None if entry.facts in needed else entry.unneeded_since or now
        changed |= since != entry.unneeded_since
        entry.unneeded_since = since
        if since and now - since > _GRACE:
            # The entry stays, so that an experiment that covers its days later is refused and not short of rows.
            entry.contents, entry.facts_size, changed = replace(entry.contents, columns=[]), 0, True
    if changed:
        catalog.save()
        catalog.sweep()
