"""The pipeline's stages, each run on Ray."""
