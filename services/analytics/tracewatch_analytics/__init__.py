"""The analytics service: what happened. Ingest, traces, events, cost and queries."""
