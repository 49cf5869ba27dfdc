"""The command line: config, plan, runner and tracking."""
