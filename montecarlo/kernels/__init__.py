"""Compiled code. Each kernel only computes: its caller validates and allocates."""
