"""The commands of a region's own team: keygen and audit."""

from typing import Annotated

import typer

from ab_assets.cli.options import ConfigOption, FormatOption, open_workspace, print_json

RegionOption = Annotated[str, typer.Option(help="The region, whose store must be on this host.")]


def keygen(
    context: typer.Context,
    region: RegionOption,
    rotate: Annotated[bool, typer.Option("--rotate", help="Make a new key, to replace the one in use.")] = False,
    config: ConfigOption = None,
) -> None:
    """Keep a private key in a region's store, and print its public key for ab.yaml."""
    print(open_workspace(context, config).keygen(region, rotate=rotate))


def audit(
    context: typer.Context, region: RegionOption, output: FormatOption = "table", config: ConfigOption = None
) -> None:
    """List what has left a region, when, and under which floors."""
    from ab_assets.report.audit import audit_text

    found = open_workspace(context, config).audit(region)
    print_json(found) if output == "json" else print(audit_text(found))
