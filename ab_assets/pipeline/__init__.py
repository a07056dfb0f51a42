"""What is due, and the work that each asset stands for. `run` and the sensors both plan with this."""
