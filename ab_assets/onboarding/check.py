"""`check`: the config against the data that this host may read. It computes and writes nothing."""

import re
from collections.abc import Iterator
from datetime import date
from pathlib import Path

import numpy as np

from ab_assets.config.models import ASSIGNMENTS
from ab_assets.config.values import fold
from ab_assets.errors import InputError, did_you_mean
from ab_assets.host import Host
from ab_assets.onboarding.census import Census, rows_of, take_census
from ab_assets.onboarding.findings import Findings
from ab_assets.onboarding.rosters import check_rosters, has_begun
from ab_assets.regional.data_region import DataRegion
from ab_assets.regional.files import format_of
from ab_assets.regional.keys import NO_KEY
from ab_assets.regional.reader.plan import TablePlan, columns_of
from ab_assets.regional.reader.query import names_in
from ab_assets.regional.reader.small_tables import read_small_table
from ab_assets.regional.sources.folder import DataFolder
from ab_assets.regional.summaries_region import SummariesRegion


def check(host: Host) -> Findings:
    findings = Findings(host)
    _check_sql(findings)
    censuses = {}
    for name in host.local_regions:
        data, is_summaries = host.layout.data(name), bool(host.config.regions[name].summaries)
        try:
            if not (data.is_file() if is_summaries else data.is_dir()):
                key, what = ("summaries", "file") if is_summaries else ("data", "folder")
                hint = did_you_mean(data.name, (path.name for path in data.parent.glob("*")))
                mend = hint or " Mend the path, or set AB_ASSETS_REGION to check only what this host has."
                findings.problem(("regions", name, key), f"there is no {what} {data}.{mend}")
            elif is_summaries:
                _check_summaries(findings, SummariesRegion(host, name))
            elif (census := _check_rows(findings, DataRegion(host, name))) is not None:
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


def _check_rows(findings: Findings, region: DataRegion) -> Census | None:
    paths = {name: [file.path for file in each.files.values()] for name, each in region.raw.listings.items()}
    findings.files[region.name] = sum(map(len, paths.values()))
    region.look()
    for name, plan in region.plans.items():
        for pattern in plan.table.files:
            if not region.folder.matching(pattern) and not region.tables[name].has_stored_days:
                hint = did_you_mean(pattern, _patterns_in(region.folder)) or " Mend the pattern, or send the files."
                findings.problem((*plan.key.split("."), "files"), f"no file in {region.data} matches {pattern}.{hint}")
    for inputs in region.inputs.values():
        for message in (*inputs.stops(region.name), *inputs.problems(date.max)):
            findings.relay(message)
    if all(paths.values()):  # else the region would only repeat that a pattern matches nothing
        for message in region.problems:
            findings.relay(message)
    # Where days are archived or held, those that remain do not say who is assigned.
    readable = {
        name: found
        for name, found in paths.items()
        if found and not region.tables[name].failures and not region.tables[name].has_stored_days
    }
    if ASSIGNMENTS not in readable:
        return None
    memory = region.host.config.memory
    census = take_census(region.plans[ASSIGNMENTS], readable.pop(ASSIGNMENTS), memory)
    for name, found in readable.items():
        if census and (problem := _id_problem(region.plans[name], found, census, memory)):
            findings.problem(("sources", name), f"in `{region.name}`, {problem}")
    return census


def _patterns_in(folder: DataFolder) -> Iterator[str]:
    """Patterns that would match some data file."""
    for depth in ("*", "*/*", "*/*/*"):
        for name in folder.matching(depth):
            if format_of(Path(name)):
                yield from (name, re.sub(r"[^/]*?(\.\w+(\.gz)?)$", r"*\1", name))


def _id_problem(plan: TablePlan, paths: list[Path], census: Census, memory: int) -> str | None:
    assigned = np.concatenate([group.keys for groups in census.values() for group in groups.values()])
    has_rows = has_ids = False
    for rows in rows_of(plan, paths, memory):
        if np.isin(rows.keys, assigned).any():
            return None
        has_rows, has_ids = True, has_ids or bool((rows.keys != NO_KEY).any())
    if has_ids and len(assigned):
        return (
            f"no id in column `{plan.unit}` matches an assignment. Ids are text, so 7 is not 007 or 7.0. "
            "Export them the same way, or name the right column in this source's `unit`."
        )
    if has_rows and not has_ids:
        return f"column `{plan.unit}` is empty in every row. Name the id column in this source's `unit`."
    return None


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
