"""Follows the feed of complete traces, has them judged, and records the results."""
