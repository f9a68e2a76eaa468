"""The `tracewatch` command."""
