"""The commands that change a workspace: run, backfill, decide, forget and ui."""

import logging
from pathlib import Path
from typing import Annotated, Literal

import typer

from ab_assets.cli.options import ConfigOption, ExperimentArgument, open_workspace
from ab_assets.errors import InputError
from ab_assets.report.text import printable

log = logging.getLogger(__name__)

RegionOption = Annotated[str | None, typer.Option(help="Only this region. Needs only its folders and the exchange.")]


def run(
    context: typer.Context,
    region: RegionOption = None,
    merge: Annotated[bool, typer.Option("--global", help="Only the merge. Needs only the exchange.")] = False,
    config: ConfigOption = None,
) -> None:
    """Materialise all that is due, through Dagster."""
    if region and merge:
        raise InputError("Give --region or --global, not both.")
    open_workspace(context, config).run("global" if merge else region)


def backfill(
    context: typer.Context,
    first: Annotated[str, typer.Option("--from", help="The first day, such as 2026-03-01.")],
    last: Annotated[str, typer.Option("--to", help="The last day, included.")],
    region: RegionOption = None,
    experiment: Annotated[str | None, typer.Option(help="Only this experiment.")] = None,
    config: ConfigOption = None,
) -> None:
    """Materialise some days again."""
    if not open_workspace(context, config).backfill(first, last, region, experiment):
        log.warning("No region has any of those days.")


def decide(
    context: typer.Context,
    experiment: ExperimentArgument,
    decision: Annotated[Literal["ship", "stop", "inconclusive"] | None, typer.Argument(show_default=False)] = None,
    why: Annotated[str, typer.Option(help="The reason, for those who read it later.", show_default=False)] = "",
    variant: Annotated[str | None, typer.Option(help="The arm that ships.", show_default="the winner")] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Reopen the experiment.")] = False,
    config: ConfigOption = None,
) -> None:
    """Record a decision, and freeze the newest scorecard with its definitions."""
    if decided := open_workspace(context, config).decide(experiment, decision, why, variant, undo=undo):
        choice = " ".join(filter(None, [decided.choice, decided.variant]))
        log.info("%s", printable(f"{experiment}: {choice}. Its scorecard of {decided.day} is frozen."))
    log.info("The next run brings %s up to date.", "the pages" if decided else "its scorecards")


def forget(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="One id on each line, or a table with the unit's column.")],
    region: Annotated[str, typer.Option(help="The region that holds them.")],
    config: ConfigOption = None,
) -> None:
    """Remove units from a region's store and from later parcels."""
    listed, held = open_workspace(context, config).forget(region, file)
    log.info("%s held %d of the %d units listed. All stay out from now on.", region, held, listed)
    log.info("The next run restates its scorecards without them. Its raw files are as they were.")


def ui(
    context: typer.Context,
    port: Annotated[int, typer.Option(min=1, max=65535)] = 3000,
    config: ConfigOption = None,
) -> None:
    """Start Dagster's UI and daemon on 127.0.0.1, with the sensors on."""
    host = open_workspace(context, config).host()
    from ab_assets.assets.ui import serve

    raise typer.Exit(serve(host, port))
