"""Where a region's rows come from. Each kind of place is a `Source`; the store's rules are the same for all."""
