"""One generated shop, as plain tables and as GA4, Segment and Snowplow export it."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable, write_deltalake
from kit.workspaces import write_table

START = pd.Timestamp("2026-03-01")


def shop_events(units=200, days=3):
    """Each user is assigned on the first day, and then views and buys."""
    random = np.random.default_rng(3)
    users = pd.DataFrame({"user": [f"zq{n}" for n in range(units)], "device": random.choice(["ios", "web"], units)})
    arms = random.permutation(np.resize(["control", "one_page"], units))

    def events(name, who, first, last):
        seconds = random.integers(int(first * 86400), last * 86400, len(who))
        return who.assign(event=name, at=START + pd.to_timedelta(seconds, "s"))

    buyers = users.sample(units, replace=True, random_state=1)
    parts = [
        events("exposure", users.assign(variant=arms), 0, 1),
        events("view", users.sample(4 * units, replace=True, random_state=2), 0, days),
        # Some amounts are whole, which GA4 keeps in another field.
        events("purchase", buyers.assign(amount=random.integers(10, 400, units) / 4), 0, days),
    ]
    log = pd.concat(parts).sort_values("at", kind="stable", ignore_index=True)
    return log.assign(id=[f"zqm{n}" for n in log.index]).astype(object).where(lambda frame: frame.notna(), None)


def by_day(log, row):
    return {day: list(map(row, rows.itertuples())) for day, rows in log.groupby([at.date() for at in log["at"]])}


def write_lines(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(map(json.dumps, rows)))


def write_plain(folder, log):
    log = log.rename(columns={"user": "user_id"}).infer_objects()
    write_table(
        folder / "assignments.parquet", log.query("event == 'exposure'")[["user_id", "variant", "at", "device"]]
    )
    write_table(folder / "orders.parquet", log.query("event == 'purchase'")[["user_id", "amount", "at"]])


def write_delta(folder, log):
    """The orders are partitioned, had rows that are deleted, and are compacted."""
    write_plain(folder, log)
    for name in ("assignments", "orders"):
        rows = pd.read_parquet(folder / f"{name}.parquet")
        (folder / f"{name}.parquet").unlink()
        rows = rows.assign(dt=rows["at"].dt.strftime("%Y-%m-%d"))
        write_deltalake(folder / name, rows, partition_by=["dt"])
    write_deltalake(folder / "orders", rows.assign(amount=999.0), mode="append")
    DeltaTable(folder / "orders").optimize.compact()
    DeltaTable(folder / "orders").delete("amount = 999")


def _ga4(event, *, as_json):
    """BigQuery's JSON has whole numbers as text, and leaves out what is NULL."""
    whole = str if as_json else int
    values = {"ga_session_id": {"int_value": whole(event.Index)}, "page_title": {"string_value": "zq shop"}}
    if event.variant:
        values |= {"experiment_id": {"string_value": "checkout"}, "variant_id": {"string_value": event.variant}}
    if event.amount:
        is_whole = event.amount.is_integer()
        values["value"] = {"int_value": whole(int(event.amount))} if is_whole else {"double_value": event.amount}
    return {
        "event_date": f"{event.at:%Y%m%d}",
        "event_timestamp": whole(event.at.value // 1000),
        "event_name": {"exposure": "experiment_impression", "view": "page_view"}.get(event.event, event.event),
        "event_params": [{"key": key, "value": value} for key, value in values.items()],
        "user_id": event.user.upper() if event.Index % 3 == 0 else None,
        "user_pseudo_id": event.user,
        "user_first_touch_timestamp": whole(START.value // 1000),
        "device": {"category": event.device, "web_info": {"browser_version": "1.10"}},
        "items": [{"item_id": "zq", "price": 1.0}] * bool(event.amount),
    }


def write_ga4_parquet(folder, log):
    days = by_day(log, lambda event: _ga4(event, as_json=False))
    schema = pa.Table.from_pylist([row for rows in days.values() for row in rows]).schema
    for day, rows in days.items():
        pq.write_table(pa.Table.from_pylist(rows, schema), folder / f"events_{day:%Y%m%d}.parquet")


def write_ga4_json(folder, log):
    for day, rows in by_day(log, lambda event: _ga4(event, as_json=True)).items():
        write_lines(folder / f"events_{day:%Y%m%d}.json", rows)


def _segment(event):
    common = {
        "messageId": event.id,
        "anonymousId": event.user,
        "userId": event.user.upper() if event.Index % 3 == 0 else None,
        "receivedAt": f"{event.at + pd.Timedelta(minutes=90):%Y-%m-%dT%H:%M:%S}.000Z",
        "timestamp": f"{event.at:%Y-%m-%dT%H:%M:%S}.000Z",
        "context": {"os": {"name": event.device}, "library": {"version": f"2.{event.Index % 2}"}},
    }
    if event.variant:
        named = {"experiment_id": "41", "experiment_name": "checkout", "variation_name": event.variant}
        properties = named | {"variation_id": str(len(event.variant))}
        return common | {"type": "track", "event": "Experiment Viewed", "properties": properties}
    if event.amount:
        properties = {"order_id": event.id, "revenue": event.amount}
        return common | {"type": "track", "event": "Order Completed", "properties": properties}
    return common | {"type": "page", "properties": {"path": "/zq"}}


def write_segment(folder, log):
    """One arm's messages are partly delivered twice."""
    again = log[log.user.isin(log.user[log.variant == "one_page"])][::6]
    for day, rows in by_day(pd.concat([log, again]), _segment).items():
        write_lines(folder / f"segment-logs/{day}.jsonl", rows)


def _snowplow(event):
    assigned = {
        "schema": "iglu:com.shop/experiment/jsonschema/1-0-0",
        "data": {"experiment": "checkout", "variant": event.variant},
    }
    return {
        "app_id": "shop",
        "platform": event.device,
        "collector_tstamp": event.at + pd.Timedelta(minutes=90),
        "event": "unstruct" if event.variant else "transaction" if event.amount else "page_view",
        "event_id": event.id,
        "user_id": None,
        "domain_userid": event.user,
        "unstruct_event": event.variant and json.dumps({"schema": "iglu:unstruct_event", "data": assigned}),
        "tr_total": event.amount,
        "derived_tstamp": event.at,
        "event_name": {"exposure": "experiment_viewed", "view": "page_view", "purchase": "transaction"}[event.event],
    }


def write_snowplow(folder, log):
    for day, rows in by_day(log, _snowplow).items():
        write_table(folder / f"atomic/events_{day}.csv", pd.DataFrame(rows))


def _structured(event):
    structured = {"se_category": "ab", "se_action": "exposure", "se_label": "checkout", "se_property": event.variant}
    own = structured | {"event": "struct", "event_name": "event", "unstruct_event": None}
    return _snowplow(event) | (own if event.variant else dict.fromkeys(structured))


def write_snowplow_structured(folder, log):
    for day, rows in by_day(log, _structured).items():
        write_table(folder / f"atomic/events_{day}.csv", pd.DataFrame(rows))


def write_folders(folder, log):
    """Each kind of event lies in a folder of its own, with the same columns."""
    log = log.rename(columns={"user": "user_id"}).infer_objects()
    for (name, day), rows in log.groupby(["event", log["at"].dt.date]):
        write_table(folder / f"event_name={name}/dt={day}/part-0.parquet", rows.drop(columns=["event", "id"]))


def write_narrow_folders(folder, log):
    """The same, where each kind has only its own columns."""
    log = log.rename(columns={"user": "user_id"}).infer_objects()
    for name, rows in log.groupby("event"):
        write_table(folder / f"event_name={name}/events.csv", rows.drop(columns=["event", "id"]).dropna(axis=1))
