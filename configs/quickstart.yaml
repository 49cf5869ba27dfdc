# The whole pipeline in a few minutes on 2 CPU cores.
data:
  prior: strong  # d and q in 1-3
  series: 65536

model:
  width: 64
  layers: 3
  heads: 4
  history: 6
  rotary_base: 30

train:
  workers: 2
  steps: 1600
  batch_size: 20
  context: 64
  learning_rate: 8e-3

generalization:
  sizes: [16, 64, 256, 1024, 16384]
  test_series: 1200
  model:
    history: 2
    rotary_base: 30
  train:  # as in the preset `generalization`, with fewer steps
    epochs: 12
    steps: 1100
    learning_rate: 8e-3
