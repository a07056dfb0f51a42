"""The `ab-assets` program."""

import sys

import typer

from ab_assets.cli.fit import fit
from ab_assets.errors import AbError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


@app.callback()
def describe() -> None:
    """A/B test scorecards for teams whose data may not leave its region."""


app.command()(fit)


def main() -> None:
    try:
        app()
    except AbError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
