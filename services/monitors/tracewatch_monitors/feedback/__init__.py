"""Corrections: their effect on results, and their way to the learning service."""
