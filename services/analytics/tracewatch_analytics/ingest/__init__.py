"""From a request to its acknowledgement: reading traces, and committing them to the inbox."""
