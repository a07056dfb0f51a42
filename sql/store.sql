-- A region's DuckDB file. Its raw tables are views in `main`, over the data files and the tables in `archive`.
create schema archive;
create schema catalog;
create table catalog.state (format integer not null, generation bigint not null, document json not null);
create table catalog.forgotten (unit_key ubigint not null);
-- The keys that format 1 gave to units, some of them from ids in a spelling that is now made plain first.
create table catalog.format_1_units (unit_key ubigint not null);

create view catalog.days as
select
    t.key as "table", try_cast(d.key as date) as day, (d.value->>'rows')::bigint as rows,
    d.value->>'version' as version, (d.value->>'archived')::boolean as archived, d.value->>'$$.hold[0]' as held_because_it
from catalog.state, json_each(document, '$$.tables') as t, json_each(t.value, '$$.days') as d;

create view catalog.files as
select
    t.key as "table", f.key as file, (f.value->>'size')::bigint as size, f.value->>'content' as content,
    f.value->>'failure' as failure
from catalog.state, json_each(document, '$$.tables') as t, json_each(t.value, '$$.files') as f;
