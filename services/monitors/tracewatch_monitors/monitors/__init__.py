"""Monitors themselves: making, reading, changing and deleting them."""
