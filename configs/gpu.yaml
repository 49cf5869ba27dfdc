# MOIRAI-small on GPU nodes, with NCCL and bf16. Set train.workers to the number of GPUs.
data:
  prior: strong
  d: [1, 5]
  q: [1, 5]
  series: 5e6
  validation_series: 4096

model:
  width: 384
  layers: 6
  heads: 6
  history: 8
  rotary_base: 100

train:
  device: cuda
  precision: bf16
  compile: true
  workers: 2
  threads: 2
  steps: 20000
  batch_size: 256
  context: 100
  learning_rate: 2e-3
  weight_decay: 0.05
  checkpoint_every: 1000
  validate_every: 1000
  log_every: 100
