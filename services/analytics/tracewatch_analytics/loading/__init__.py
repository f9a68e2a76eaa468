"""From the inbox to ClickHouse and the feed, exactly once."""
