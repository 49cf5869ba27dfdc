"""Looking after a lake: `tsloom lake ls`, `verify` and `gc`."""
