"""Reads the exchange as a privacy team would: by docs/parcels.md, and with none of the product's code."""

import json

from pyarrow import parquet


def statistics(folder, region, day="2026-03-01"):
    return json.loads((folder / f".ab/exchange/{region}/trial/{day}.statistics.json").read_text())


def distributions(folder, region, day="2026-03-01"):
    """Its rows, each with the name of its metric, its segment, and for a distribution of values `values`."""
    path = folder / f".ab/exchange/{region}/trial/{day}.distributions.parquet"
    metrics = statistics(folder, region, day)["metrics"]
    rows = parquet.read_table(path).to_pylist() if path.exists() else []
    for row in rows:
        metric = metrics[row["metric"]]
        row |= {"name": metric["name"], "segment": metric["cells"][row["cell"]]["segment"]}
        row["values"] = [float(f"{d}e{e}") for d, e in zip(row["digits"], row["exponents"], strict=False)]
    return rows


def all_text(folder):
    """Every file of the exchange, with Parquet decoded."""
    files = [path for path in (folder / ".ab/exchange").rglob("*") if path.is_file()]
    return "".join(
        str(parquet.read_table(path).to_pylist()) if path.suffix == ".parquet" else path.read_text() for path in files
    )
