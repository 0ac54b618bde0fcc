"""Each type of assertion is frozen data that yields evidence, and makes its own control."""
