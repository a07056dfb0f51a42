"""What a region keeps: its catalog and archive in DuckDB, the facts of its rows, and the parcels that it made."""
