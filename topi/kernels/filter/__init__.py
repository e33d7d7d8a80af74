"""Filters of one channel, along any axes of an array."""
