"""The compile cache, the thread pool and aligned memory."""
