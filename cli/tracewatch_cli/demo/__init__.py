"""`tracewatch up --demo`: a made-up support agent, sent in through the public API."""
