"""The project and API key RPCs."""
