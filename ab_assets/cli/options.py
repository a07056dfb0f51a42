"""What the commands share."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

if TYPE_CHECKING:
    from ab_assets.workspace import Workspace

ConfigOption = Annotated[
    Path | None, typer.Option("--config", help="The workspace's config.", show_default="AB_ASSETS_CONFIG, or ./ab.yaml")
]
ExperimentArgument = Annotated[str, typer.Argument(help="Its name in ab.yaml.")]
FormatOption = Annotated[Literal["table", "json"], typer.Option("--format")]


def open_workspace(context: typer.Context, config: Path | None) -> "Workspace":
    """--config may stand before the command or after it."""
    from ab_assets.workspace import Workspace

    return Workspace(config or context.obj)


def print_json(document: object) -> None:
    print(json.dumps(document, allow_nan=False, indent=2))
