"""`tracewatch import`: files are read into records, and records sent in batches."""
