# The constructed transformer on AR series, and Theorem 4.4's bound for a model that is trained on
# series which meet its hypothesis.
theory:
  enabled: true

data:
  families:
    bounded_field:
      alpha_log_steps: [0.3, 0.49]
  series: 4096
  validation_series: 4096

model:
  width: 32
  layers: 2
  heads: 2

train:
  steps: 1000
  batch_size: 16
  context: 32
  validate_every: 250

evaluate:
  builtin: []
  series: 200
