"""Other people's families, architectures, losses and suites. docs/extending.md shows how."""
