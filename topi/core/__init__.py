"""Layouts, workloads, shape functions, targets and errors: plain data, nothing compiled."""
