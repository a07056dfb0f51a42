-- What all the values of one text column could be read as. Each test is skipped once an earlier one has settled it.
with cells as (
    select $column as cell, min("#row") as first_row
    from $rows
    where $column is not null
    group by 1
),

shapes as (
    select
        case
            when regexp_full_match(cell, '[-+]?(0|[1-9][0-9]{0,17})') then 'whole'
            -- 007 and a 20-digit code are names, not numbers.
            when regexp_full_match(cell, '[-+]?[0-9]+') then 'text'
            when regexp_full_match(cell, '[-+]?[1-9][0-9]{0,2}\.[0-9]{3}') then 'point or thousands'
            when try_cast(cell as double) is not null and not contains(cell, '_') then 'point'
            when regexp_full_match(cell, '[-+]?[1-9][0-9]{0,2},[0-9]{3}') then 'comma or thousands'
            when regexp_full_match(cell, '[-+]?[0-9]*,[0-9]+([eE][-+]?[0-9]+)?') then 'comma'
            when regexp_full_match(cell, '[-+]?[0-9]{1,3}(,[0-9]{3})+(\.[0-9]+)?') then 'grouped point'
            when regexp_full_match(cell, '[-+]?[0-9]{1,3}(\.[0-9]{3})+(,[0-9]+)?') then 'grouped comma'
            when try_cast(cell as boolean) is not null then 'boolean'
            when try_cast(regexp_extract(cell, '^(\d{4}[-/]\d+[-/]\d+)($$|[ T]\d+:\d)', 1) as date) is not null then 'time'
            -- 31/12/2026, 31 Dec 2026 or Dec 31, 2026; but 1.2.10 is a version.
            when regexp_matches(
                cell, '^(\d\d?[-./]\d\d?[-./]\d{4}|\d\d?/\d\d?/\d\d|\d\d?[- ]\pL{3,9}[- ]\d\d+|\pL{3,9} \d\d?,? \d{4})\b'
            ) then 'spelled date'
            when cell[1] in ('{', '[') and json_valid(cell) then 'json'
            else 'text'
        end as shape,
        first_row
    from cells
)

select shape, min(first_row)
from shapes
group by shape
