-- Every cell as text. The header is already known, so nothing is left for DuckDB to guess.
-- A cell that a short row lacks is NULL, while an empty cell is '': no real cell equals this nullstr.
read_csv(
    $path,
    auto_detect = false, header = false, skip = $skip, columns = $columns,
    delim = $delimiter, quote = '"', escape = '"', encoding = $encoding,
    null_padding = true, nullstr = chr(1), parallel = false
)
