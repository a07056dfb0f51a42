-- The keys of regional/keys.py, so that a view's rows from files join those from the archive.
create or replace macro catalog.times(a, b) as ((a::uhugeint * b::uhugeint) & 18446744073709551615::uhugeint)::ubigint;
create or replace macro catalog.fold(k, bits) as xor(k, k >> bits::ubigint);
create or replace macro catalog.scrambled(k) as
    catalog.fold(catalog.times(catalog.fold(catalog.times(catalog.fold(k, 30), 13787848793156543929), 27), 10723151780598845931), 31);
create or replace macro catalog.number_key(n) as
    catalog.times(xor(n::bigint, $no_number)::hugeint & 18446744073709551615::hugeint, 11400714819323198485);
create or replace macro catalog.text_key(t) as list_reduce(
    -- Its bytes, as little-endian words of eight.
    [('0x' || array_to_string(list_reverse(regexp_extract_all(w, '..')), ''))::ubigint for w in regexp_extract_all(hex(t), '.{1,16}')],
    lambda k, w: catalog.scrambled(xor(k, w)),
    catalog.times(strlen(t), 11400714819323198485)
);
create or replace macro catalog.key(n, t) as
    nullif(case when n <> $no_number then catalog.number_key(n) else catalog.text_key(t) end, 0);
