"""The commands that change a workspace: run, backfill, forget and ui."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ab_assets.cli.options import ConfigOption, open_workspace
from ab_assets.errors import InputError

if TYPE_CHECKING:
    from ab_assets.workspace import Workspace

log = logging.getLogger(__name__)

RegionOption = Annotated[str | None, typer.Option(help="Only this region. Needs only its folders and the exchange.")]
_MOST_LISTED = 10


def run(
    context: typer.Context,
    region: RegionOption = None,
    merge: Annotated[bool, typer.Option("--global", help="Only the merge. Needs only the exchange.")] = False,
    config: ConfigOption = None,
) -> None:
    """Materialise all that is due, through Dagster."""
    if region and merge:
        raise InputError("Give --region or --global, not both.")
    workspace, scope = open_workspace(context, config), "global" if merge else region
    if not workspace.run(scope):
        log.info("Nothing is due.")
    _sum_up(workspace, scope)


def backfill(
    context: typer.Context,
    first: Annotated[str, typer.Option("--from", help="The first day, such as 2026-03-01.")],
    last: Annotated[str, typer.Option("--to", help="The last day, included.")],
    region: RegionOption = None,
    experiment: Annotated[str | None, typer.Option(help="Only this experiment.")] = None,
    config: ConfigOption = None,
) -> None:
    """Materialise some days again."""
    workspace = open_workspace(context, config)
    if not workspace.backfill(first, last, region, experiment):
        log.warning("No region has any of those days.")
    _sum_up(workspace, region)


def _sum_up(workspace: "Workspace", scope: str | None) -> None:
    from ab_assets.pipeline.status import merge_progress
    from ab_assets.report.text import printable

    host = workspace.host(scope)
    if not host.merges:
        return
    experiments = merge_progress(host)
    for name, state in list(experiments.items())[:_MOST_LISTED]:
        merged = f"merged through {state['merged_through']}" if state["merged_through"] else "nothing merged yet"
        waiting = f", waiting for {', '.join(state['waiting_for'])}" if state["waiting_for"] else ""
        log.info("%s: %s%s.", printable(name), merged, waiting)
    if any(state["merged_through"] for state in experiments.values()):
        log.info("Read one with `ab-assets show EXPERIMENT`, or open %s", host.layout.pages / "index.html")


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
