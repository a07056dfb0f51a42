"""`ab-assets fit`: the Beta-Binomial model on a table of batches."""

import json
import math
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from ab_assets.errors import InputError
from ab_assets.report.text import aligned, printable


def fit(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A table with one row for each batch.")],
    arm: Annotated[str, typer.Option(help="The column that names each batch's arm.")] = "arm",
    successes: Annotated[str, typer.Option(help="The column of successes.")] = "successes",
    trials: Annotated[str, typer.Option(help="The column of trials.")] = "trials",
    control: Annotated[str | None, typer.Option(help="The control arm.", show_default="the first arm")] = None,
    better: Annotated[Literal["higher", "lower"], typer.Option(help="Which rate is the better one.")] = "higher",
    method: Annotated[Literal["nuts", "svi"], typer.Option(help="NUTS is exact; SVI approximates.")] = "nuts",
    max_steps: Annotated[int | None, typer.Option(help="Stop SVI here, converged or not.")] = None,
    seed: Annotated[int, typer.Option(help="The same data and seed give the same result.")] = 0,
    draws: Annotated[Path | None, typer.Option(dir_okay=False, help="Write the draws here, for ArviZ.")] = None,
    output_format: Annotated[Literal["table", "json"], typer.Option("--format")] = "table",
) -> None:
    """Fit the Beta-Binomial model to a table of batches. Needs no workspace."""
    from ab_assets import bayes
    from ab_assets.regional.reader.small_tables import read_small_table

    fitted = bayes.fit(
        read_small_table(file, [arm], [successes, trials]).columns,
        arm=arm,
        successes=successes,
        trials=trials,
        control=control,
        method=method,
        seed=seed,
        higher_is_better=better == "higher",
        max_steps=max_steps,
    )
    if draws:
        try:
            fitted.save_draws(draws)
        except OSError as error:
            raise InputError(f"cannot write {draws}: {error.strerror}") from None
    report = fitted.to_dict()
    print(json.dumps(report, allow_nan=False) if output_format == "json" else _as_text(report))


def _as_text(report: dict[str, Any]) -> str:
    control = report["control"]
    posteriors = {result["variant"]: result["posterior"] for result in report["results"]}
    arms = {control["variant"]: control} | {name: posterior["treatment"] for name, posterior in posteriors.items()}
    blocks = [aligned([_arm_row(name, arm) for name, arm in arms.items()])]
    if posteriors:
        blocks.append(aligned([_comparison_row(control["variant"], *each) for each in posteriors.items()]))
    notes = {name: each["note"] for name, each in (posteriors or arms).items() if each["note"]}
    if notes:
        blocks.append("\n".join(f"{printable(name)}: {note}" for name, note in notes.items()))
    return "\n\n".join(blocks)


def _arm_row(name: str, arm: dict[str, Any]) -> dict[str, str]:
    rate = arm["rate"]
    decimals = max(3, 1 - math.floor(math.log10(max(rate["high"] - rate["low"], 1e-15))))
    row = {
        "arm": name,
        "batches": f"{arm['batches']:,}",
        "average batch's rate [95%]": "{mean:.{0}f} [{low:.{0}f}, {high:.{0}f}]".format(decimals, **rate),
        **{f"median {conc}": f"{arm[conc]['median']:.3g}" if arm[conc] else "-" for conc in ("conc1", "conc0")},
    }
    if "loss" in arm:
        loss = arm["loss"]
        return row | {"steps": f"{loss['steps']:,}", "loss": f"{loss['first']:.2f} → {loss['last']:.2f}"}
    return row | {
        "R-hat": f"{arm['r_hat']:.3f}" if arm["r_hat"] else "-",
        "ESS": f"{arm['ess']:,.0f}",
        "divergences": str(arm["divergences"]),
        "acceptance": f"{arm['acceptance']:.2f}",
    }


def _comparison_row(control: str, name: str, posterior: dict[str, Any]) -> dict[str, str]:
    return {
        f"against {control}": name,
        "chance to beat": f"{posterior['prob_better']:.1%}",
        "lift [95%]": "{median:+.1%} [{low:+.1%}, {high:+.1%}]".format(**posterior["lift"]),
        "expected loss": f"{posterior['expected_loss']:.2g}",
        "sound": "yes" if posterior["sound"] else "NO",
    }
