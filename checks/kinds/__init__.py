"""The types of assertion. Each is frozen data that yields evidence, and makes its own control."""
