"""The learning service: how to tell. It turns words and corrections into judges."""
