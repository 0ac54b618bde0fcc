"""Whether an error bar can be trusted is judged from what is known beforehand, and from the sample."""
