"""Starts runs, and takes in what the learning service has learned."""
