"""Sizing an experiment before it starts."""
