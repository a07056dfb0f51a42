"""Simulated experiments through the product's own summaries, merge, tests and verdict."""
