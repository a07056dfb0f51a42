"""A small table of users, and a workspace to read it in."""

import pytest
from kit.workspaces import result, run, write_config

from ab_assets.errors import InputError

CLEAN = """\
id,variant,at,amount,bought,city
u1,a,2026-03-13 10:00:00,1234.5,true,Köln
u2,a,2026-03-13 11:00:00,0.5,false,Nice
u3,b,2026-03-14 12:00:00,20,true,Köln
u4,b,2026-03-14 13:00:00,10,true,Köln
"""
METRICS = {
    "amount": {"kind": "mean", "sum": "amount"},
    "bought": {"kind": "proportion", "where": "bought", "posterior": "none"},
    "cologne": {"kind": "proportion", "where": "city = 'Köln'", "posterior": "none"},
}
EXPECTED = {"amount": (617.5, 15), "bought": (0.5, 1), "cologne": (0.5, 1)}


def config(metrics=METRICS, **table):
    return {
        "unit": "id",
        "min_units": 1,
        "min_segment_units": 1,
        "assignments": {"files": "users*", "variant": "variant", "time": "at"} | table,
        "metrics": metrics,
        "experiments": {"test": {"start": "2026-03-13", "end": "2026-03-14", "variants": {"a": 1, "b": 1}}},
    }


def save(folder, content, name="users.csv"):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


def values(folder, settings):
    card = run(write_config(folder, settings)).scorecard("test")
    rows = {name: result(card, name) for name in settings["metrics"]}
    return {name: (row["control"]["value"], row["treatment"]["value"]) for name, row in rows.items()}


def refusal(folder, settings):
    with pytest.raises(InputError) as caught:
        run(write_config(folder, settings))
    return str(caught.value)
