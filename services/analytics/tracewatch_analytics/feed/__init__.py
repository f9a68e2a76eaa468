"""The feed of complete traces, which the other services follow."""
