"""Stored draws: a netCDF file in ArviZ's layout."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ab_assets.atomic import write_bytes
from ab_assets.bayes.arm import ArmFit, NutsRun, PairedFit
from ab_assets.bayes.terms import Floats

FORMAT_VERSION = 1


def save_draws(path: str | Path, fits: Mapping[str, ArmFit | PairedFit]) -> None:
    """Write fits made by one method, for `arviz.from_netcdf`. Variables are shaped (chain, draw, arm)."""
    import h5netcdf

    arms = [_variables(fit) for fit in fits.values()]
    posterior = {
        name: np.stack(np.broadcast_arrays(*(arm.get(name, np.nan) for arm in arms)), axis=-1)
        for name in dict.fromkeys(name for arm in arms for name in arm)
    }
    runs = [fit.treatment.run if isinstance(fit, PairedFit) else fit.run for fit in fits.values()]
    diverging = [run.diverging for run in runs if isinstance(run, NutsRun)]

    content = io.BytesIO()
    with h5netcdf.File(content, "w") as file:
        file.attrs["ab_assets_draws_format"] = FORMAT_VERSION
        if posterior:
            _add_group(file.create_group("posterior"), list(fits), posterior)
        if diverging:
            _add_group(file.create_group("sample_stats"), list(fits), {"diverging": np.stack(diverging, axis=-1)})
    write_bytes(Path(path), content.getvalue())


def _variables(fit: ArmFit | PairedFit) -> dict[str, Floats]:
    if isinstance(fit, ArmFit):
        return {name: draws for name, draws in fit.draws._asdict().items() if draws is not None}
    rates = {"rate": fit.treatment.draws.rate, "control_rate": fit.control.draws.rate}
    return rates | {"effect": fit.effect, "effect_sd": fit.effect_sd}


def _add_group(group: Any, arms: list[str], variables: Mapping[str, Any]) -> None:
    from h5py import string_dtype

    chains, draws, _ = next(iter(variables.values())).shape
    group.dimensions = {"chain": chains, "draw": draws, "arm": len(arms)}
    group.create_variable("chain", ("chain",), data=np.arange(chains))
    group.create_variable("draw", ("draw",), data=np.arange(draws))
    group.create_variable("arm", ("arm",), data=np.array(arms, dtype=string_dtype()))
    for name, values in variables.items():
        if values.dtype == bool:  # netCDF has no booleans; this is how xarray marks them
            group.create_variable(name, ("chain", "draw", "arm"), data=values.astype(np.int8)).attrs["dtype"] = "bool"
        else:
            group.create_variable(name, ("chain", "draw", "arm"), data=values)
