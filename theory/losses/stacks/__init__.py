"""The loss of a `LinearStack`."""
