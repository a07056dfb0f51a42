"""The commands that start a workspace: demo, init, check and schema."""

import json
import logging
import os
from pathlib import Path
from typing import Annotated, Literal

import typer

from ab_assets.cli.options import ConfigOption, FormatOption, open_workspace, print_json
from ab_assets.errors import InputError
from ab_assets.report.text import printable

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
    log.info("Open %s, or try `ab-assets ui` in %s.", workspace.host().layout.pages / "index.html", folder)


def init(
    context: typer.Context,
    files: Annotated[list[Path], typer.Argument(help="Data files or folders: assignments, and any events.")],
    unit: Annotated[str | None, typer.Option(help="The id column.", show_default="guessed")] = None,
    variant: Annotated[str | None, typer.Option(help="The variant column.", show_default="guessed")] = None,
    encoding: Annotated[Literal["utf-8", "utf-16", "latin-1"], typer.Option(help="Of text files.")] = "utf-8",
    config: ConfigOption = None,
) -> None:
    """Draft an ab.yaml from data files, and say what was guessed."""
    from ab_assets.atomic import write_bytes
    from ab_assets.config.layout import SCHEMA_FILE
    from ab_assets.host import config_path
    from ab_assets.onboarding.draft import draft
    from ab_assets.onboarding.schema import config_schema
    from ab_assets.workspace import Workspace

    path = config_path(config or context.obj)
    if os.path.lexists(path):
        raise InputError(f"{path} is there already. Remove it, or draft another with --config FILE.")
    drafted = draft(files, Path(os.path.abspath(path)).parent, unit, variant, encoding)  # noqa: PTH100
    write_bytes(path, drafted.text.encode())
    write_bytes(path.with_name(SCHEMA_FILE), json.dumps(config_schema(), indent=2).encode())
    log.info("Wrote %s. It guesses:\n%s", path, _bullets(drafted.guesses))
    findings = Workspace(path).check()
    if drafted.questions or findings.notes:
        log.warning("Settle this before you trust a scorecard:\n%s", _bullets(drafted.questions + findings.notes))
    if findings.problems:
        log.warning("Mend this before `ab-assets run`:\n%s", _bullets(findings.problems))
    elif not drafted.questions and not findings.notes:
        log.info("It fits the data. Next: `ab-assets run`.")


def check(context: typer.Context, output: FormatOption = "table", config: ConfigOption = None) -> None:
    """Check the config against the data. Computes and writes nothing."""
    findings = open_workspace(context, config).check()
    if output == "json":
        print_json(findings.to_dict())
    for note in findings.notes:
        log.warning("note: %s", printable(note))
    if findings.problems:
        raise InputError("\n".join(findings.problems))
    if output == "table":
        for region, previews in findings.leaving.items():
            for name, each in previews.items():
                floors = f"min_units {each.min_units}, min_segment_units {each.min_segment_units}"
                print(f"{printable(name)} would export from {region} ({floors}):\n{_bullets(list(each.lines()))}")
        checked = ", ".join(f"{count} in {region}" for region, count in findings.files.items())
        print(f"No problems. Files checked: {checked or 'none on this host'}.")


def schema() -> None:
    """Print the JSON Schema of ab.yaml, for editors."""
    from ab_assets.onboarding.schema import config_schema

    print_json(config_schema())


def _bullets(lines: list[str]) -> str:
    return "\n".join(f"  {printable(line)}" for line in lines)
