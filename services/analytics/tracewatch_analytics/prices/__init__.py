"""What model calls cost: the public price list, the operator's own, and their use."""
