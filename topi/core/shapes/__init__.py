"""Each operator's checks, and the shape and type of its result. None stands for an unknown extent."""
