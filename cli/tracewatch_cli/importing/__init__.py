"""`tracewatch import`: files are read into parts, parts joined into traces, and traces sent."""
