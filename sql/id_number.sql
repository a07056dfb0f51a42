-- The integer that an id's text spells: 1000 or 1000.0, but not 01000. A float that several ids round to gives a mark.
case
    when $inexact then $mark
    when $text >= ':' or strlen($text) > 24 then null
    when try_cast($text as bigint)::varchar = $text then try_cast($text as bigint)
    when regexp_full_match($text, '-?(0|[1-9][0-9]*)\.0+')
        then case when abs($text::double) < $exact_below then try_cast($text as bigint) else $mark end
    when regexp_full_match($text, '[0-9](\.[0-9]+)?[eE]\+[0-9]+') then $mark
end
