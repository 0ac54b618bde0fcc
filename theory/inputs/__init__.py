"""Read what users type: formulas, and TOML files."""
