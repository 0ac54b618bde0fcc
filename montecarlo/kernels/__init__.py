"""Each compiled kernel only computes: its caller validates and allocates."""
