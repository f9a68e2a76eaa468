"""What a trace is, the rules that give its totals, and reading traces back."""
