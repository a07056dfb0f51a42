"""Stored draws: a netCDF file in ArviZ's layout."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ab_assets.atomic import write_bytes
from ab_assets.bayes.arm import ArmFit, Draws, NutsRun

FORMAT_VERSION = 1


def save_draws(path: str | Path, fits: Mapping[str, ArmFit]) -> None:
    """Write fits made by one method, for `arviz.from_netcdf`. Variables are shaped (chain, draw, arm)."""
    import h5netcdf

    posterior = {}
    for name in Draws._fields:
        columns = [getattr(fit.draws, name) for fit in fits.values()]
        if any(column is not None for column in columns):
            posterior[name] = np.stack(np.broadcast_arrays(*(np.nan if c is None else c for c in columns)), axis=-1)
    diverging = [fit.run.diverging for fit in fits.values() if isinstance(fit.run, NutsRun)]

    content = io.BytesIO()
    with h5netcdf.File(content, "w") as file:
        file.attrs["ab_assets_draws_format"] = FORMAT_VERSION
        if posterior:
            _add_group(file.create_group("posterior"), list(fits), posterior)
        if diverging:
            _add_group(file.create_group("sample_stats"), list(fits), {"diverging": np.stack(diverging, axis=-1)})
    write_bytes(Path(path), content.getvalue())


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
