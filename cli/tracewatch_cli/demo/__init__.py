"""`tracewatch up --demo`: a made-up shop's agents, sent in through the public API."""
