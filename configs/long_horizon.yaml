# One iTransformer on one table, with its authors' settings for ETTh2.
table:
  file: ETTh2.csv
  calendar: true

model:
  architecture: itransformer
  width: 128
  layers: 2
  heads: 8
  feed_forward: 128
  dropout: 0.1
  horizon: 96

train:
  context: 96
  batch_size: 32
  optimizer: adam
  learning_rate: 1e-4
  schedule: halving
  warmup: 0
  clip: 1000  # never reached
  epochs: 10
  patience: 3
  steps: 1e6  # only a limit
  checkpoint_every: 1000
  log_every: 100
