# The paper's own recipe (its Tables 2 and 3) for every figure, on GPU nodes: one GPU a training.
extends: figures

stages: null

data:
  d: [1, 5]
  q: [1, 5]
  series: 100
  length: 20000
  burn_in: 50
  validation_series: 100

# MOIRAI-base. Its gated layer of 2,048 has the parameters of Table 2's plain one of 3,072.
model:
  width: 768
  layers: 12
  heads: 12
  feed_forward: null
  objective: masked
  rotary_base: 10000
  specialise_heads: false
  role_scale: 0.3
  output_scale: 1

train:
  device: cuda
  precision: bf16
  threads: 2
  steps: 20000
  batch_size: 64
  context: 101  # with the masked step, 5 variates come to 510 of the paper's 512 tokens
  optimizer: adamw
  learning_rate: 1e-3
  weight_decay: 0.1
  warmup: 0.5
  schedule: cosine
  shuffle_values: 1e7  # all 100 series

evaluate:
  series: 1000
  cells: [[3, 5], [4, 5], [5, 5]]
  contexts: [10, 25, 50, 75, 100]
  max_origins: 2000

sweep:
  data.prior: [paper, strong]
  seed: [0, 1, 2, 3, 4]

studies:
  probe: null
  paper_prior: null

  figure_1_top:
    sweep: &every_seed {seed: null}

  figure_1_bottom:
    sweep: *every_seed
    set:
      data.d: [4, 5]
      data.q: [4, 5]
      evaluate.unseen: [[10, 5], [2, 5], [3, 7]]
    claims:
      more_variates: {cells: [[10, 5]]}
      fewer_variates: {cells: [[2, 5]]}
      both_unseen: {cells: [[3, 7]]}

  figure_3:
    set:
      evaluate.ar_lags: [1, 2, 5, 10, 92]
    claims:
      beats_ar:
        versus: [ar_1, ar_2, ar_5, ar_10, ar_92]

  figure_4:
    sweep: *every_seed
    set:
      data.d: [5, 10]
      data.q: [5, 10]
      train.context: 50
      evaluate.contexts: [10, 20, 30, 40, 50]
      evaluate.unseen: [[15, 5], [5, 15], [15, 15]]

  heat_map:
    set:
      evaluate.grid_d: [1, 2, 3, 5, 7]
      evaluate.grid_q: [1, 2, 3, 5, 7]
    sweep:
      data.prior: [strong]
