"""Using a model on one's own file or frame: forecasts, backtests and finetuning."""
