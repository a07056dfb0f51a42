"""`ab-assets fit`: a Bayesian model on a table of batches."""

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ab_assets.errors import InputError
from ab_assets.report.text import aligned, printable

if TYPE_CHECKING:
    from ab_assets.bayes import Posterior, TableFit
    from ab_assets.bayes.description import ArmPosterior


def fit(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A table with one row for each batch.")],
    arm: Annotated[str, typer.Option(help="The column that names each batch's arm.")] = "arm",
    successes: Annotated[str, typer.Option(help="The column of successes.")] = "successes",
    trials: Annotated[str, typer.Option(help="The column of trials.")] = "trials",
    batch: Annotated[str | None, typer.Option(help="Match batches across arms by this column.")] = None,
    control: Annotated[str | None, typer.Option(help="The control arm.", show_default="the first arm")] = None,
    better: Annotated[Literal["higher", "lower"], typer.Option(help="Which rate is the better one.")] = "higher",
    method: Annotated[Literal["nuts", "svi"], typer.Option(help="NUTS is exact; SVI approximates.")] = "nuts",
    max_steps: Annotated[int | None, typer.Option(help="Stop SVI here, converged or not.")] = None,
    seed: Annotated[int, typer.Option(help="The same data and seed give the same result.")] = 0,
    draws: Annotated[Path | None, typer.Option(dir_okay=False, help="Write the draws here, for ArviZ.")] = None,
    output_format: Annotated[Literal["table", "json"], typer.Option("--format")] = "table",
) -> None:
    """Fit the Beta-Binomial model to a table of batches, or with --batch the paired model. Needs no workspace."""
    from ab_assets import bayes
    from ab_assets.regional.reader.small_tables import read_small_table

    fitted = bayes.fit(
        read_small_table(file, [arm, batch] if batch else [arm], [successes, trials]).columns,
        arm=arm,
        successes=successes,
        trials=trials,
        batch=batch,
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
    print(json.dumps(fitted.to_dict(), allow_nan=False) if output_format == "json" else _as_text(fitted))


def _as_text(fitted: "TableFit") -> str:
    from ab_assets.bayes.description import describe

    control, posteriors = fitted.arms[fitted.control], fitted.posteriors
    arms = {fitted.control: describe(control)} | {name: each.treatment for name, each in posteriors.items()}
    blocks = [aligned([_arm_row(name, arm, paired=bool(fitted.pairs)) for name, arm in arms.items()])]
    if posteriors:
        blocks.append(aligned([_comparison_row(fitted.control, *each) for each in posteriors.items()]))
    notes = {name: each.note for name, each in posteriors.items()} or {fitted.control: control.fault}
    blocks.append("\n".join(f"{printable(name)}: {note}" for name, note in notes.items() if note))
    return "\n\n".join(filter(None, blocks))


def _arm_row(name: str, arm: "ArmPosterior", *, paired: bool) -> dict[str, str]:
    decimals = max(3, 1 - math.floor(math.log10(max(arm.rate.high - arm.rate.low, 1e-15))))
    rate = "{mean:.{0}f} [{low:.{0}f}, {high:.{0}f}]".format(decimals, **vars(arm.rate))
    row = {"arm": name, "batches": f"{arm.batches:,}", "rate [95%]" if paired else "average batch's rate [95%]": rate}
    if not paired:
        concentrations = {"median conc1": arm.conc1, "median conc0": arm.conc0}
        row |= {title: f"{conc.median:.3g}" if conc else "-" for title, conc in concentrations.items()}
    if arm.loss:
        return row | {"steps": f"{arm.loss.steps:,}", "loss": f"{arm.loss.first:.2f} → {arm.loss.last:.2f}"}
    return row | {
        "R-hat": f"{arm.r_hat:.3f}" if arm.r_hat else "-",
        "ESS": f"{arm.ess:,.0f}",
        "divergences": str(arm.divergences),
        "acceptance": f"{arm.acceptance:.2f}",
    }


def _comparison_row(control: str, name: str, posterior: "Posterior") -> dict[str, str]:
    return {
        f"against {control}": name,
        "chance to beat": "-" if posterior.prob_better is None else f"{posterior.prob_better:.1%}",
        "lift [95%]": "{median:+.1%} [{low:+.1%}, {high:+.1%}]".format(**vars(posterior.lift)),
        "expected loss": "-" if posterior.expected_loss is None else f"{posterior.expected_loss:.2g}",
        "sound": "yes" if posterior.sound else "NO",
    }
