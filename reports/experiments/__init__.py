"""This package holds the papers' experimental findings, each with the rule that judges it from a training result."""
