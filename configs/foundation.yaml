# The bundled model: a general forecaster, pretrained on synthetic series alone. `size=4` grows it.
# The stages `inner` and `broader` train a patch model. The last stage holds that fixed, and learns
# to weigh its forecasts with long cycles and with covariates.
data:
  series: 16384
  validation_series: 256
  length: 7680
  shard_size: 512
  families:
    alone: {family: driven, weight: 25, d: 1}
    driven: 22
    weeks: 26
    walks: 19
    blends: 4
    arma: 1
    ar: {weight: 3, d: [1, 4], q: [1, 5]}

model:
  architecture: guided_moirai
  width: 128
  layers: 5
  heads: 4
  patch: 32
  history: 512
  horizon: 768
  rotary_base: 100
  output_scale: 0.3

train:
  workers: 2
  steps: 6000
  batch_size: 48
  context: 6144
  min_context: 6
  shorter: 0.8
  freeze: inner
  unknown: 0.3
  shuffle_values: 50000000
  gaps: 0.05
  learning_rate: 2e-3
  weight_decay: 0.05
  warmup: 0.0125
  checkpoint_every: 250
  validate_every: 1000
  log_every: 100

stages:
  inner:
    data:
      series: 786432
      validation_series: 2048
      length: 608
      shard_size: 8192
      families:
        lifelike: 94
        ar: {weight: 1.5, d: 1, q: [1, 5]}
        arma: 1.5
        trend_seasons: 1
        regimes: 1
        counts: 1
    model: &inner {architecture: patch_moirai, horizon: 64, head: quantile, covariates: regression}
    train: &patches
      steps: 8000
      batch_size: 128
      context: 512
      min_context: 3
      shorter: 0
      freeze: []
      unknown: 0
      shuffle_values: 8388608
      gaps: 0.1
      learning_rate: 4e-3
  broader:
    data:
      series: 327680
      validation_series: 2048
      length: 608
      shard_size: 8192
      families:
        lifelike: 58
        blends: 18
        weeks: {weight: 14, days: [1, 24, 24, 24, 24, 48, 96, 144]}
        walks: 6
        ar: {weight: 1, d: 1, q: [1, 5]}
        arma: 1
        regimes: 1
        counts: 1
    model: *inner
    train:
      <<: *patches
      steps: 7000
      freeze: patches
      learning_rate: 2.5e-3

evaluate:
  series: 300
  contexts: [32, 128, 512]
  cells: [[1, 1], [1, 3], [3, 3]]
  max_origins: 200
