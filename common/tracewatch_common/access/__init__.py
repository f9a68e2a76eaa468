"""Projects and API keys: the one set of tables that every service reads. Monitors writes them."""
