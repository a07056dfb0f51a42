-- Lines as text: DuckDB's JSON reader would guess at dates and give ids a type.
(
    select line
    from read_csv(
        $path, compression = $compression, hive_partitioning = false,
        auto_detect = false, header = false, columns = {line: 'varchar'},
        delim = chr(1), quote = '', escape = '', encoding = $encoding, strict_mode = false
    )
    where trim(line, ' ' || chr(9)) <> ''
)
