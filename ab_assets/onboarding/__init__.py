"""The way in: drafting an `ab.yaml`, checking it against the data, and its JSON Schema."""
