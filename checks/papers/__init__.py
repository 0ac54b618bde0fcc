"""One place for each paper: its citation, its share of the false alarms, and its claims."""
