"""`ab-assets plan`: the size of an experiment, before it starts."""

from typing import TYPE_CHECKING, Annotated

import typer

from ab_assets import figures
from ab_assets.cli.options import ConfigOption, FormatOption, print_json
from ab_assets.errors import InputError
from ab_assets.report.text import aligned, printable

if TYPE_CHECKING:
    from ab_assets.planning.plans import Plan

_BAR = 40  # characters at 100%


def _share(text: str | float) -> float:
    text = str(text).strip()
    try:
        return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        raise typer.BadParameter("write a share, such as 10% or 0.1") from None


def _lift(text: str) -> float:
    if abs(lift := _share(text)) >= 1 and "%" not in text:
        raise typer.BadParameter(f"write {text}% or {lift:.0%}, whichever is meant")
    return lift


def _weights(text: str) -> list[float]:
    try:
        return [float(weight) for weight in text.split("/")]
    except ValueError:
        raise InputError("Give the `split` as weights, control first, such as 90/10.") from None


def plan(
    context: typer.Context,
    effect: Annotated[float, typer.Option(parser=_lift, metavar="LIFT", help="The smallest lift worth finding: 10%.")],
    rate: Annotated[float | None, typer.Option(parser=_share, metavar="SHARE", help="The control's rate.")] = None,
    mean: Annotated[float | None, typer.Option(help="The control's mean, with --sd.")] = None,
    sd: Annotated[float | None, typer.Option(help="Its standard deviation over units.")] = None,
    like: Annotated[str | None, typer.Option(help="An earlier experiment, for its pace and guardrails too.")] = None,
    metric: Annotated[str | None, typer.Option(help="Its metric to plan for.", show_default="its first goal")] = None,
    power: Annotated[float, typer.Option(parser=_share, metavar="SHARE", help="The chance of `ship`.")] = 0.8,
    days: Annotated[int | None, typer.Option(help="Daily looks.", show_default="14, or as --like needs")] = None,
    split: Annotated[str | None, typer.Option(help="Weights, control first.", show_default="50/50")] = None,
    alpha: Annotated[float | None, typer.Option(parser=_share, metavar="SHARE", show_default="0.05")] = None,
    output_format: FormatOption = "table",
    config: ConfigOption = None,
) -> None:
    """Say how many units an experiment needs. Only --like needs a workspace."""
    from ab_assets.planning import plans

    planned = plans.plan(
        effect,
        rate=rate,
        mean=mean,
        sd=sd,
        like=like,
        metric=metric,
        power=power,
        days=days,
        split=None if split is None else _weights(split),
        alpha=alpha,
        config=config or context.obj,
    )
    if output_format == "json":
        print_json(planned.to_dict())
    else:
        print(_as_text(planned))


def _as_text(planned: "Plan") -> str:
    lines = [
        f"To ship a true lift of {figures.lift(planned.effect)} {planned.power:.0%} of the time, with "
        f"{figures.count(planned.looks, 'daily look')} at alpha {planned.alpha:g}:",
        f"  {planned.units:,} units in all arms"
        + (f", in {figures.count(planned.days, 'day')}" if planned.days else ""),
        f"  {planned.expected_units:,} on average, since it may be decided early",
        *(f"  and {printable(name)} within its margin of {100 * own:g}%" for name, own in planned.margins.items()),
    ]
    chosen = planned.days or planned.looks
    curve = [
        {
            "days": str(point.day),
            "units": f"{point.units:,}",
            "power": f"{point.power:.0%}",
            "": "█" * round(_BAR * point.power) + " ← planned" * (point.day == chosen),
        }
        for point in planned.power_by_day
    ]
    return "\n".join([*lines, "", aligned(curve)])
