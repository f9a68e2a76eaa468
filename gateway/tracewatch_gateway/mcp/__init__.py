"""The Model Context Protocol server: some of the REST reads, as tools for a coding agent."""
