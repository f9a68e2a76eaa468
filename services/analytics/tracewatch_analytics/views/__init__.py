"""The six preset views. Each asks the query engine, so it agrees with the same query."""
