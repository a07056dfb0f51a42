"""What is due, the work of each asset, and how each stands. None of it knows Dagster."""
