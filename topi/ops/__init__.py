"""The dispatched public functions. Import them from `topi`."""
