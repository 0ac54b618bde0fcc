"""Each paper has one place for its citation, its share of the false alarms, and its claims."""
