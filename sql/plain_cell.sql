-- A cell's text in one spelling, so that 1.0 and 1, or TRUE and true, are equal in files of different formats.
case when $is_id then lower($text) else coalesce(
    case when regexp_full_match($text, '-?[0-9]+(\.0*)?') then split_part($text, '.', 1) end,
    try_cast($text as double)::varchar,
    epoch_us(try_cast($text as timestamptz))::varchar,
    try_cast($text as boolean)::varchar,
    $text
) end
