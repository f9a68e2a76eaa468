"""The one reading of a trace as a conversation, for previews, pages, MCP and monitors."""
