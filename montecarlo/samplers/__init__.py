"""Each way to simulate is a `Sampler`, and `choice` picks the fastest that applies."""
