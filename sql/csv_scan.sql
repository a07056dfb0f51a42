-- Every cell as text. The header is already known, so nothing is left for DuckDB to guess.
-- Only the parallel reader reports a quote that is never closed; the serial one silently ends the file there.
read_csv(
    $path, compression = $compression, hive_partitioning = false,
    auto_detect = false, header = false, skip = $skip, columns = $columns,
    delim = $delimiter, quote = '"', escape = '"', encoding = $encoding,
    strict_mode = $strict, null_padding = not $strict, parallel = $strict
)
