"""The metric kinds: what each needs from a unit, and how its summary becomes a result."""
