"""`check`: the config against the data that this host may read. It computes and writes nothing."""

import re
from collections.abc import Callable, Iterable, Iterator
from datetime import date
from pathlib import Path

from ab_assets.config.models import ASSIGNMENTS
from ab_assets.config.tables import FilesConfig
from ab_assets.config.values import fold
from ab_assets.config.yaml_tree import KeyPath
from ab_assets.errors import InputError, did_you_mean
from ab_assets.host import Host
from ab_assets.onboarding.census import Census
from ab_assets.onboarding.findings import Findings
from ab_assets.onboarding.guardrails import can_be_summarised, check_guardrails, never_clear
from ab_assets.onboarding.preview import preview
from ab_assets.onboarding.rosters import check_rosters, has_begun
from ab_assets.onboarding.table_checks import TableCheck
from ab_assets.regional.data_region import DataRegion
from ab_assets.regional.files import format_of
from ab_assets.regional.reader.expressions import parse
from ab_assets.regional.reader.plan import columns_of
from ab_assets.regional.reader.query import names_in
from ab_assets.regional.reader.small_tables import read_small_table
from ab_assets.regional.sources.folder import DataFolder
from ab_assets.regional.store.facts import Rows
from ab_assets.regional.summaries_region import SummariesRegion


def check(host: Host) -> Findings:
    findings = Findings(host)
    findings.problems += host.faults.values()
    _check_sql(findings)
    check_guardrails(findings)
    censuses = {}
    for name in host.local_regions:
        data, is_summaries = host.layout.data(name), bool(host.config.regions[name].summaries)
        try:
            region = None if is_summaries else DataRegion(host, name)
            if not (data.is_dir() or region.raw.sources.need_no_folder if region else data.is_file()):
                key, what = ("summaries", "file") if is_summaries else ("data", "folder")
                hint = did_you_mean(data.name, (path.name for path in data.parent.glob("*")))
                mend = hint or " Mend the path, or set AB_ASSETS_REGION to check only what this host has."
                findings.problem(("regions", name, key), f"there is no {what} {data}.{mend}")
            elif not region:
                _check_summaries(findings, SummariesRegion(host, name))
            else:
                with region.on_trial():
                    if (census := _check_rows(findings, region)) is not None:
                        censuses[name] = census
        except InputError as error:
            findings.relay(str(error))
    check_rosters(findings, censuses)
    return findings


def _check_sql(findings: Findings) -> None:
    """Its syntax needs no data, so the merge's host can check it too."""
    for experiment in findings.host.experiments.values():
        for table in experiment.tables:
            for column, key in columns_of(experiment, table).items():
                try:
                    names_in(column)
                except InputError as error:
                    findings.relay(f"{key}: {error}")
    config = findings.host.config
    tables: dict[KeyPath, FilesConfig] = {("sources", name): table for name, table in config.sources.items()}
    tables |= {(ASSIGNMENTS,): config.assignments} if config.assignments else {}
    for place, keys in (*tables.items(), *((("lookups", name), each) for name, each in config.lookups.items())):
        for name, sql in keys.columns.items():
            try:
                parse(sql)
            except InputError as error:
                findings.problem((*place, "columns", name), str(error))


def _check_rows(findings: Findings, region: DataRegion) -> Census | None:
    listings = region.raw.listings
    findings.files[region.name] = sum(len(each.files) for each in listings.values())
    region.look()
    for name, plan in region.plans.items():
        listing = listings[name]
        if listing.source is not region.folder:
            if not listing.files and not listing.problem and not region.tables[name].has_stored_days:
                report = findings.note if plan.table.query else findings.problem
                report((*plan.key.split("."), plan.table.kind), f"in `{region.name}`, {listing.absence}.")
            continue
        for pattern in plan.table.files:
            if not region.folder.matching(pattern) and not region.tables[name].has_stored_days:
                hint = did_you_mean(pattern, _patterns_in(region.folder)) or " Mend the pattern, or send the files."
                findings.problem((*plan.key.split("."), "files"), f"no file in {region.data} matches {pattern}.{hint}")
    for inputs in region.inputs.values():
        for message in (*inputs.stops(region.name), *inputs.problems(date.max)):
            findings.relay(message)
    if all(
        each.files or each.problem for each in listings.values()
    ):  # else the region would only repeat that a pattern matches nothing
        for message in region.problems:
            findings.relay(message)
    checks = {
        name: TableCheck(findings, region.name, listing, region.tables[name])
        for name, listing in listings.items()
        if listing.files and not region.tables[name].failures
    }
    for each in checks.values():
        each.propose_key()
    # Where days are archived or held, the files that remain do not say who is assigned.
    whole = {name: each for name, each in checks.items() if not each.table.has_stored_days}
    census = whole.pop(ASSIGNMENTS).census() if ASSIGNMENTS in whole else None
    if census:
        for each in whole.values():
            each.check_ids(census)
    _check_boundary(findings, region, census, lambda column: checks[ASSIGNMENTS].rows_with(column))
    return census


def _check_boundary(
    findings: Findings, region: DataRegion, census: Census | None, rows_with: Callable[[str], Iterable[Rows]]
) -> None:
    rules = region.rules
    for name, experiment in region.experiments.items() if rules.floors.guarded else ():
        problems = rules.problems_of(experiment)
        try:
            if not problems:
                found = preview(experiment, rules.floors, census, rows_with)
                findings.leaving.setdefault(region.name, {})[name] = found
        except InputError as error:
            problems = [str(error)]
        for message in problems:
            findings.relay(message)


def _patterns_in(folder: DataFolder) -> Iterator[str]:
    """Patterns that would match some data file."""
    for depth in ("*", "*/*", "*/*/*"):
        for name in folder.matching(depth):
            if format_of(Path(name)):
                yield from (name, re.sub(r"[^/]*?(\.\w+(\.gz)?)$", r"*\1", name))


def _check_summaries(findings: Findings, region: SummariesRegion) -> None:
    findings.files[region.name] = 1
    region.look()
    for message in region.problems:
        findings.relay(message)
    if region.problems:
        return
    listed: dict[str, set[str]] = {}
    for experiment, metric in zip(
        *read_small_table(region.data, ["experiment", "metric"], []).columns.values(), strict=True
    ):
        listed.setdefault(fold(experiment), set()).add(fold(metric))
    strangers = listed.keys() - set(map(fold, region.host.experiments))
    for name, experiment in region.experiments.items():
        metrics = listed.get(fold(name))
        if metrics is None:
            report = findings.problem if has_begun(experiment) else findings.note
            hint = did_you_mean(name, strangers) or " Add its rows, or leave that region out with `regions`."
            report(("experiments", name), f"{region.data} has no row of this experiment.{hint}")
            continue
        for metric in experiment.metrics:
            if fold(metric) not in metrics:
                hint = did_you_mean(metric, metrics - set(map(fold, region.host.config.metrics)))
                report = findings.problem if hint else findings.note
                report(("metrics", metric), f"{region.data} lacks it for `{name}`, so it has no global result.{hint}")
                if metric in experiment.spec.guardrails and can_be_summarised(experiment.metrics[metric]):
                    cause = f"the `summaries` of `{region.name}` do not supply it"
                    never_clear(findings, experiment, metric, cause, "Add its rows, or leave that region out")
