"""What a region keeps: facts from each file, their catalog, and the parcels that it made."""
