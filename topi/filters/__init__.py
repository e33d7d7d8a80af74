"""What `topi.ndimage` and `topi.signal` share: from a call to the filters that the strategy tables run."""
