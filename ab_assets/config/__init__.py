"""`ab.yaml`: its keys, limits and errors."""
