"""`ab-assets accept`: settles a held or thin day, or adopts an older store."""

from typing import Annotated

import typer

from ab_assets.cli.options import ConfigOption, open_workspace
from ab_assets.report.text import printable


def accept(
    context: typer.Context,
    region: Annotated[str, typer.Option(help="The region that is held up.")],
    table: Annotated[str | None, typer.Option(help="`assignments` or a source.", show_default="the held one")] = None,
    first: Annotated[str | None, typer.Option("--from", help="The first day.", show_default="the held days")] = None,
    last: Annotated[str | None, typer.Option("--to", help="The last day, included.")] = None,
    keep: Annotated[bool, typer.Option("--keep", help="Keep the stored rows, and add those of the files.")] = False,
    store: Annotated[bool, typer.Option("--store", help="Adopt an older or damaged store.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only print what would change.")] = False,
    config: ConfigOption = None,
) -> None:
    """Take a region's files as they are, where it will not guess."""
    workspace = open_workspace(context, config)
    for line in workspace.accept(region, table, first, last, keep=keep, store=store, dry_run=dry_run):
        print(printable(line))
    print("Nothing was changed: this was a dry run." if dry_run else "The next run brings the scorecards up to date.")
