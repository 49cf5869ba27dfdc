"""What makes MOIRAI's training quick on a CPU. Each has a plain torch form, which forecasts use."""
