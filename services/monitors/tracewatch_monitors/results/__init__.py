"""Where each trace stands with each monitor, and the counts and lists read from that."""
