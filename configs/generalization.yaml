# Excess risk against the number of pretraining series, which Theorem 4.4 bounds by 1 / sqrt(nT).
data:
  prior: dobrushin  # d and q in 1-2
  validation_series: 512

model:
  width: 32
  layers: 2
  heads: 2
  history: 2
  rotary_base: 30

# The steps grow with n up to their limit, and validation chooses among the epochs' weights.
train:
  epochs: 16
  steps: 24000
  batch_size: 16
  context: 32
  learning_rate: 8e-3
  checkpoint_every: 2000
  log_every: 100

evaluate:
  experiments: [generalization]

generalization:
  test_series: 4000

# A smaller set is the start of a larger one. All are scored on one test set.
sweep:
  data.series: [16, 64, 256, 1024, 4096, 16384, 65536]
  seed: [0, 1, 2]

claims:
  rate_in_n:
    text: Excess risk above its floor falls at least as fast as 1 / sqrt(n)
    source: Theorem 4.4
    experiment: generalization
    metric: slope
    at_most: -0.5
  near_bayes:
    text: With the most series, the network comes near the best forecast that it could make
    source: Control
    experiment: generalization
    metric: skill
    at_least: 0.85
