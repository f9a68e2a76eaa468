"""`tracewatch backup` and `tracewatch restore`, for the embedded stores."""
