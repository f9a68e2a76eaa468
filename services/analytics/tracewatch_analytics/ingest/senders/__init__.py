"""What each framework and instrumentor calls things: one module for each, and `table.py` of all."""
