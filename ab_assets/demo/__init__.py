"""A generated shop, to try ab-assets on."""
