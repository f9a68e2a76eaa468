"""What each product's export says, as Tracewatch's own traces or as OpenTelemetry spans."""
