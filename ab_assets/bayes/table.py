"""`fit`: a model on a table of batches."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ab_assets.bayes.arm import ArmFit, PairedFit
from ab_assets.bayes.columns import find_name, read_rows
from ab_assets.bayes.comparison import Posterior, compare, compare_pair
from ab_assets.bayes.description import describe
from ab_assets.bayes.fits import fit_arms, fit_pairs
from ab_assets.bayes.matched_batches import match_batches
from ab_assets.bayes.storage import save_draws
from ab_assets.errors import InputError
from ab_assets.stats.batches import BatchCounts


@dataclass(frozen=True, eq=False, repr=False)
class TableFit:
    """What `fit` returns. In the paired model, `arms` has the control as it was fitted beside the first treatment."""

    arms: dict[str, ArmFit]
    control: str
    posteriors: dict[str, Posterior]  # each other arm against the control
    pairs: dict[str, PairedFit]  # empty for the Beta-Binomial model

    def to_dict(self) -> dict[str, Any]:
        """What `ab-assets fit --format json` prints."""
        control = self.arms[self.control]
        head = {"variant": self.control, "sound": control.sound, "note": control.fault}
        return {
            "control": head | describe(control).to_dict(),
            "results": [{"variant": name, "posterior": each.to_dict()} for name, each in self.posteriors.items()],
        }

    def save_draws(self, path: str | Path) -> None:
        """Write the draws as netCDF, for `arviz.from_netcdf`."""
        save_draws(path, {**self.arms, **self.pairs})

    def __repr__(self) -> str:
        rates = ", ".join(f"{name!r}: {arm.draws.rate.mean():.4g}" for name, arm in self.arms.items())
        return f"TableFit(control={self.control!r}, rates={{{rates}}})"


def fit(
    table: Any,
    *,
    arm: str = "arm",
    successes: str = "successes",
    trials: str = "trials",
    batch: str | None = None,
    control: object = None,
    method: str = "nuts",
    seed: int = 0,
    higher_is_better: bool = True,
    max_steps: int | None = None,
) -> TableFit:
    """Fit a pandas DataFrame, or a dict of columns, that has one row for each batch.

    Each arm is fitted alone by the Beta-Binomial model, unless `batch` names a column that matches batches across
    arms: then each treatment is fitted beside the control by the paired model. The control defaults to the first
    arm. `max_steps` stops SVI before it has converged.
    """
    rows = read_rows(table, arm, successes, trials, batch)
    base = next(iter(rows)) if control is None else find_name(control, rows, "arm")
    treatments = [name for name in rows if name != base]
    if batch is None:
        counts = [BatchCounts.of(own.successes, own.trials) for own in rows.values()]
        arms = dict(zip(rows, fit_arms(counts, method=method, seed=seed, max_steps=max_steps), strict=True))
        posteriors = {name: compare(arms[base], arms[name], higher_is_better=higher_is_better) for name in treatments}
        return TableFit(arms, base, posteriors, {})

    if method != "nuts":
        raise InputError(f"the paired model is fitted by nuts, not {method!r}. Leave out the method or the batch")
    if not treatments:
        raise InputError(f"the paired model compares arms, and {arm!r} names only one")
    matched = {name: match_batches(rows[base], rows[name]) for name in treatments}
    if apart := [name for name in treatments if not matched[name].counts.batches]:
        raise InputError(f"no value of {batch!r} has trials in both {base!r} and {apart[0]!r}")
    pairs = dict(zip(treatments, fit_pairs([each.counts for each in matched.values()], seed=seed), strict=True))
    posteriors = {
        name: compare_pair(pair, higher_is_better=higher_is_better, left_out=matched[name].left_out)
        for name, pair in pairs.items()
    }
    arms = {name: pairs[name].treatment if name in pairs else pairs[treatments[0]].control for name in rows}
    return TableFit(arms, base, posteriors, pairs)
