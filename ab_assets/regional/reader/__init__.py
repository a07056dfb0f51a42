"""From a data file to typed, checked rows, through DuckDB."""
