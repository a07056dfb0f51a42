"""From facts to a tally for each day, one shard of the units at a time."""
