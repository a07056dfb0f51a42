"""`fit`: the model on a table of batches."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ab_assets.bayes.arm import ArmFit
from ab_assets.bayes.columns import counts_by_arm, find_name
from ab_assets.bayes.comparison import compare
from ab_assets.bayes.description import describe
from ab_assets.bayes.fits import fit_arms
from ab_assets.bayes.storage import save_draws


@dataclass(frozen=True, eq=False, repr=False)
class TableFit:
    arms: dict[str, ArmFit]
    control: str
    higher_is_better: bool

    def to_dict(self) -> dict[str, Any]:
        """What `ab-assets fit --format json` prints."""
        control = self.arms[self.control]
        return {
            "control": {"variant": self.control, "sound": control.sound, "note": control.fault, **describe(control)},
            "results": [
                {"variant": name, "posterior": compare(control, arm, higher_is_better=self.higher_is_better)}
                for name, arm in self.arms.items()
                if name != self.control
            ],
        }

    def save_draws(self, path: str | Path) -> None:
        save_draws(path, self.arms)

    def __repr__(self) -> str:
        rates = ", ".join(f"{name!r}: {arm.draws.rate.mean():.4g}" for name, arm in self.arms.items())
        return f"TableFit(control={self.control!r}, rates={{{rates}}})"


def fit(
    table: Any,
    *,
    arm: str = "arm",
    successes: str = "successes",
    trials: str = "trials",
    control: object = None,
    method: str = "nuts",
    seed: int = 0,
    higher_is_better: bool = True,
    max_steps: int | None = None,
) -> TableFit:
    """Fit each arm of a pandas DataFrame, or of a dict of columns, that has one row for each batch.

    The control defaults to the first arm. `max_steps` stops SVI before it has converged.
    """
    counts = counts_by_arm(table, arm, successes, trials)
    control_name = next(iter(counts)) if control is None else find_name(control, counts, "arm")
    fits = fit_arms(list(counts.values()), method=method, seed=seed, max_steps=max_steps)
    return TableFit(dict(zip(counts, fits, strict=True)), control_name, higher_is_better)
