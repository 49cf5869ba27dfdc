# A scaling law from 16 small trainings. The main one is larger, is held out, and tests the law.
data:
  prior: strong  # d and q in 1-3
  series: 1048576  # about as many as the longest training takes

model:
  width: 64
  layers: 3
  heads: 2
  history: 4
  rotary_base: 30

train:
  steps: 12000
  batch_size: 16
  context: 32
  learning_rate: 5e-3
  checkpoint_every: 2000
  validate_every: 4000
  log_every: 100

evaluate:
  experiments: [scaling]
  series: 1000

scaling:
  widths: [8, 16, 24, 40]
  budgets: [0.004, 0.012, 0.04, 0.125]
