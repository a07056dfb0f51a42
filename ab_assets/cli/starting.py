"""The commands that start a workspace: demo, init, check and schema."""

import logging
from pathlib import Path
from typing import Annotated

import typer

log = logging.getLogger(__name__)


def demo(folder: Annotated[Path, typer.Argument(help="Where to write the workspace.")] = Path("demo")) -> None:
    """Write a workspace with generated data, run it, and print the scorecard."""
    from ab_assets.demo.shop import EXPERIMENT, TRUE_EFFECTS, write_shop
    from ab_assets.workspace import Workspace

    write_shop(folder)
    workspace = Workspace(folder)
    workspace.run()
    typer.echo(workspace.scorecard(EXPERIMENT).render("table").rstrip("\n"))
    effects = ", ".join(f"{metric} {lift:+.0%}" for metric, lift in TRUE_EFFECTS.items())
    log.info("\nThe true effects in the generated data: %s.", effects)
    log.info("Open %s, or try `ab-assets ui` in %s.", workspace.project().layout.pages / "index.html", folder)
