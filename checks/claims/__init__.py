"""The claims. Each module lists its own in CLAIMS."""
