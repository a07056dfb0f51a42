"""`accept`: an operator's answer where a region will not guess."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

from ab_assets.config.calendar import ONE_DAY, days_from, now
from ab_assets.config.names import unknown_name
from ab_assets.errors import InputError
from ab_assets.host import Host
from ab_assets.regional.arrival import Steadiness
from ab_assets.regional.data_region import DataRegion
from ab_assets.regional.ingest import Ingest
from ab_assets.regional.raw_tables import RawTables
from ab_assets.regional.regions import open_data_region
from ab_assets.regional.store.catalog import Day, days_text
from ab_assets.regional.store.expiry import is_read
from ab_assets.regional.tables import Table


@dataclass(frozen=True)
class Acceptance:
    """What to accept. With no table and no days, it is the files of the held days."""

    table: str | None = None
    first: date | None = None
    last: date | None = None
    keep: bool = False  # stored rows stay, and the files' rows are added to them
    store: bool = False  # adopts an older or damaged store
    dry_run: bool = False


def accept(host: Host, name: str, asked: Acceptance) -> list[str]:
    """Carries that out in one region, and returns a line for each thing that it changed, or would."""
    region = open_data_region(host, name)
    _check(region, asked)
    with region.working():
        raw = region.raw
        with raw.opened(raw.plans, retry=True, verify=True, adopt=asked.store, saves=not asked.dry_run) as ingest:
            raw.judge(ingest, raw.plans)
            lines = [f"The store goes on without {lost}." for lost in ingest.lacking]
            if not asked.store and (table := asked.table or _only_held_table(raw, ingest)):
                lines += _accept_days(raw, ingest, table, asked)
        if not asked.dry_run:
            region.refresh()
            region.publish()
    return lines or ["The store lacks nothing." if asked.store else "No day needs accepting, so nothing changes."]


def _check(region: DataRegion, asked: Acceptance) -> None:
    if asked.store and (asked.table or asked.first or asked.last or asked.keep):
        raise InputError("--store adopts the whole store. Give it alone, and accept days afterwards.")
    if bool(asked.first) != bool(asked.last) or (asked.first and not asked.table):
        raise InputError("To accept some days, give all of --table, --from and --to.")
    if asked.first and asked.last and asked.first > asked.last:
        raise InputError(f"The first day, {asked.first}, is after the last, {asked.last}. Swap them.")
    if asked.table and asked.table not in region.plans:
        raise InputError(f"In `{region.name}`, {unknown_name('table', asked.table, region.plans)}")
    if asked.table and asked.first and not region.plans[asked.table].table.time:
        raise InputError(f"`{asked.table}` has no `time`, so it has no days. Leave out --from and --to.")


def _only_held_table(raw: RawTables, ingest: Ingest) -> str | None:
    held = [
        name for name, plan in raw.plans.items() if Table(plan, ingest.catalog, raw.facts).held_days(raw.spans[name])
    ]
    if len(held) > 1:
        raise InputError(f"Days are held in {' and '.join(f'`{name}`' for name in held)}. Name one with --table.")
    return held[0] if held else None


def _accept_days(raw: RawTables, ingest: Ingest, name: str, asked: Acceptance) -> Iterator[str]:
    table, listing = Table(raw.plans[name], ingest.catalog, raw.facts), raw.listings[name]
    unfinished = [
        f"{file} is still being written." for file, of in table.record.files.items() if of.changing_from is not None
    ]
    if problems := raw.problems(name) if not listing.is_usable(ingest.catalog) else table.failures or unfinished:
        raise InputError(
            "\n".join([*problems, f"Mend that first: the files of `{name}` cannot be accepted as they are."])
        )
    span = (asked.first, asked.last) if asked.first and asked.last else None
    before = dict(table.record.days)
    chosen = (
        [key for key, day in before.items() if day.kept and is_read(key, [span])]
        if span
        else table.held_days(raw.spans[name])
    )
    ingest.decide(listing, chosen, lambda rules, _, day, found: rules.accept(day, found, keep=asked.keep))
    for key in sorted(chosen):
        old, new = before[key], table.record.days.get(key, Day())
        source = "the store and its files" if asked.keep else "its files"
        yield f"`{name}`, {days_text([key])}: {old.rows:,} rows before, {new.rows:,} now, from {source}."
    if table.plan.table.time:
        yield from _thin_days(raw, Table(table.plan, ingest.catalog, raw.facts), span, chosen)


def _thin_days(raw: RawTables, table: Table, span: tuple[date, date] | None, taken: list[str]) -> Iterator[str]:
    """Accepts the thin days of a span. Without one, it only says which of the days just taken are now thin."""
    steadiness, name = Steadiness(table, now()), table.plan.name
    if not span:
        if thin := [key for key in taken if steadiness.lacks(date.fromisoformat(key))]:
            yield (
                f"`{name}` is now thin on {days_text(thin)}, so the region stops before that. If that is right as it "
                f"is, accept it too: --table {name} --from {min(thin)} --to {max(thin)}."
            )
        return
    # A day that is not over cannot be known to be thin, and no experiment asks about one before its start.
    first = max(span[0], min(each.experiment.spec.start for each in raw.counted.inputs.values()))
    last = min(span[1], raw.facts.calendar.day_of(now()) - ONE_DAY)
    thin = [str(day) for day in days_from(first, last) if steadiness.lacks(day)]
    for key in thin:
        table.record.days.setdefault(key, Day()).accepted_thin = True
    if thin:
        yield f"`{name}`, {days_text(thin)}: thin, and accepted as whole."
