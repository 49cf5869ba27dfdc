"""Storage: shards, manifests and the folders that stages publish."""
