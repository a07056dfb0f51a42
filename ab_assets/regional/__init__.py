"""What happens inside a region: the only code that sees a row."""
