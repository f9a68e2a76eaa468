"""OpenTelemetry: reading spans in each convention, and assembling them into traces."""
