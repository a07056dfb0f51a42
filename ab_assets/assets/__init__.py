"""Dagster assets, checks, sensors and jobs. The only package that imports Dagster."""
