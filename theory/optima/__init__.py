"""The best values of a model's free symbols."""
