"""The commands that change nothing: show, status, export and verify."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from ab_assets.cli.options import ConfigOption, ExperimentArgument, FormatOption, open_workspace, print_json
from ab_assets.scorecard.findings import Tolerances

_FOUND_A_FAULT = 4


def show(
    context: typer.Context,
    experiment: ExperimentArgument,
    day: Annotated[str | None, typer.Option(help="Such as 2026-03-14.", show_default="the newest")] = None,
    region: Annotated[str | None, typer.Option(help="That region alone.", show_default="global")] = None,
    output: Annotated[Literal["table", "json", "csv", "markdown", "html"], typer.Option("--format")] = "table",
    config: ConfigOption = None,
) -> None:
    """Print a stored scorecard."""
    typer.echo(open_workspace(context, config).scorecard(experiment, day, region).render(output).rstrip("\n"))


def status(context: typer.Context, output: FormatOption = "table", config: ConfigOption = None) -> None:
    """Say who has which day, who is late, and each experiment's verdict."""
    from ab_assets.report.status import status_text

    state = open_workspace(context, config).status()
    print_json(state) if output == "json" else print(status_text(state))


def export(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="A .parquet, .csv or .duckdb file. One that exists is replaced.")],
    config: ConfigOption = None,
) -> None:
    """Write every stored result, of all days and scopes, as one table."""
    typer.echo(f"Wrote {open_workspace(context, config).export(file):,} results to {file}.", err=True)


def verify(
    context: typer.Context,
    experiment: ExperimentArgument,
    against: Annotated[Path | None, typer.Option(help="A global copy, laid out like a region's data.")] = None,
    region_column: Annotated[str | None, typer.Option(help="The copy's assignment column that names regions.")] = None,
    count_tolerance: Annotated[float, typer.Option(min=0, help="Relative, on units.")] = Tolerances.counts,
    value_tolerance: Annotated[float, typer.Option(min=0, help="Relative, on values and sds.")] = Tolerances.values,
    z_tolerance: Annotated[float, typer.Option(min=0, help="Absolute, on z.")] = Tolerances.z,
    output: FormatOption = "table",
    config: ConfigOption = None,
) -> None:
    """Validate the merge: on pseudo-regions inside each region, or against a global copy."""
    from ab_assets.report.text import printable

    tolerances = Tolerances(count_tolerance, value_tolerance, z_tolerance)
    validation = open_workspace(context, config).verify(experiment, against, region_column, tolerances)
    if output == "json":
        print_json(validation.to_dict())
    else:
        print(f"Checked {validation.checked}.")
        print("\n".join(printable(f"{f.kind}: {f.message}") for f in validation.findings) or "No findings.")
    if validation.findings:
        raise typer.Exit(_FOUND_A_FAULT)
