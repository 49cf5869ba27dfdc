# The bundled model: a general forecaster, pretrained on synthetic series alone. `size=4` grows it.
data:
  series: 786432
  validation_series: 2048
  length: 608
  families:
    lifelike: 94
    ar: {weight: 1.5, d: 1, q: [1, 5]}
    arma: 1.5
    trend_seasons: 1
    regimes: 1
    counts: 1

model:
  architecture: patch_moirai
  width: 128
  layers: 5
  heads: 4
  patch: 32
  history: 512
  horizon: 64
  head: quantile
  covariates: regression
  rotary_base: 100
  output_scale: 0.3

train:
  workers: 2
  steps: 8000
  batch_size: 128
  context: 512
  min_context: 3
  gaps: 0.1
  learning_rate: 4e-3
  weight_decay: 0.05
  warmup: 0.0125
  checkpoint_every: 250
  validate_every: 1000
  log_every: 100

evaluate:
  series: 300
  contexts: [32, 128, 512]
  cells: [[1, 1], [1, 3], [3, 3]]
  max_origins: 200
