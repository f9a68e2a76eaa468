"""Tells Slack and webhooks about issues and rates."""
