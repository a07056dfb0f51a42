"""The `ab-assets` program."""

import atexit
import gc
import logging
import os
import sys

import typer

from ab_assets.cli.accept import accept
from ab_assets.cli.boundary import audit, keygen
from ab_assets.cli.first_steps import check, demo, init, schema
from ab_assets.cli.fit import fit
from ab_assets.cli.options import ConfigOption
from ab_assets.cli.plan import plan
from ab_assets.cli.reports import export, show, status, verify
from ab_assets.cli.runs import backfill, decide, forget, run, ui
from ab_assets.errors import AbError, InputError
from ab_assets.report.text import printable

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


@app.callback()
def describe(context: typer.Context, config: ConfigOption = None) -> None:
    """A/B test scorecards for teams whose data may not leave its region."""
    context.obj = config


for command in (
    demo,
    init,
    check,
    plan,
    run,
    backfill,
    status,
    show,
    decide,
    export,
    keygen,
    audit,
    verify,
    fit,
    accept,
    forget,
    ui,
    schema,
):
    app.command()(command)


def main() -> None:
    # Dagster and JAX make a million lasting objects. Searching them for garbage, again on exit, takes most of a second.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # shards fill the cores, and its idle threads spin
    messages = logging.getLogger("ab_assets")
    messages.addHandler(logging.StreamHandler(sys.stderr))
    messages.setLevel(logging.INFO)
    messages.propagate = False
    try:
        app()
    except (AbError, OSError) as error:
        for line in str(error).splitlines():
            print(f"error: {printable(line)}", file=sys.stderr)
        sys.exit(error.exit_status if isinstance(error, AbError) else InputError.exit_status)
