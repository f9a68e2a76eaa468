"""The two stores: SQL for the inbox, ledger and feed, and ClickHouse for traces and events."""
