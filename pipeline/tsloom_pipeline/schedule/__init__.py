"""`tsloom schedule`: hands `tsloom nightly` to cron, systemd or Kubernetes."""
