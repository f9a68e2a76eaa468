"""The dashboard: pages rendered from what the RPCs answer, and one endpoint for changes."""
