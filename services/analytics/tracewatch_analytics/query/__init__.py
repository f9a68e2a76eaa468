"""The query language. A request is validated, planned, rendered as SQL, run, and shaped."""
