"""Jitted loops, the plans that feed them, and weight packing."""
