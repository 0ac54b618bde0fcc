"""Read formulas as papers print them. What could be read in two ways is refused."""
