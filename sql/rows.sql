-- One file's rows, with the columns that the config names under those names and in their types.
with typed as (
    select $columns
    from $rows
)

select $outputs
from typed
where $filter
