"""The monitors service: what traces mean. Results, corrections, issues and alerts."""
