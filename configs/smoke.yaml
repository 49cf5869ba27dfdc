# Every stage at toy size, to check an installation. Its model learns next to nothing.
extends: quickstart

data:
  series: 1024
  validation_series: 64

model:
  width: 16
  layers: 2
  heads: 2

train:
  steps: 60
  batch_size: 16
  context: 32
  checkpoint_every: 20
  validate_every: 20
  log_every: 5

evaluate:
  series: 50
  max_origins: 100

generalization:
  sizes: [16, 256]
  test_series: 100
  validation_series: 32
  model:
    width: 16
    layers: 1
  train:
    epochs: 0
    steps: 30
    context: 16
