"""Projects, API keys and sessions: the one set of tables that every service shares."""
