# Attn-L-Reg on ETTh2, with the paper's weights for each layer, and on MOIRAI's curve against n.
# full=true adds PatchTST's other horizons, and Weather.
extends: long_horizon

sweep:
  seed: [0, 1, 2, 3, 4]

studies:
  itransformer_96:
    title: iTransformer, horizon 96
    sweep: {model.horizon: [96]}
    models: {itransformer: {}, itransformer_l_reg: {model.l_reg: [0.8, 0.4]}}
  itransformer_192:
    title: iTransformer, horizon 192
    sweep: {model.horizon: [192]}
    models: {itransformer: {}, itransformer_l_reg: {model.l_reg: [0.07, 0.056]}}
  itransformer_336:
    title: iTransformer, horizon 336
    sweep: {model.horizon: [336]}
    models: {itransformer: {}, itransformer_l_reg: {model.l_reg: [0.1, 0.03]}}
  itransformer_720:
    title: iTransformer, horizon 720
    sweep: {model.horizon: [720]}
    models: {itransformer: {}, itransformer_l_reg: {model.l_reg: [0.001, 3e-5]}}

  patchtst_96:
    title: PatchTST, horizon 96
    set: &patchtst
      model: {architecture: patchtst, width: 16, layers: 3, heads: 4, dropout: 0.3, patch: 16}
    sweep: {model.horizon: [96]}
    models: {patchtst: {}, patchtst_l_reg: {model.l_reg: [0.007, 0.0042, 2e-4]}}

  moirai:
    title: The penalty on MOIRAI
    set:  # the generalization preset, with fewer steps
      table.file: null
      data: {prior: dobrushin, validation_series: 256}
      model: {architecture: moirai, width: 32, layers: 2, heads: 2, feed_forward: null}
      model.history: 2
      model.rotary_base: 30
      model.dropout: 0
      model.horizon: 1
      train: {steps: 1000, batch_size: 16, context: 32, epochs: 0, patience: 0, clip: 1}
      train.optimizer: muon
      train.learning_rate: 8e-3
      train.schedule: trapezoid
      train.warmup: 0.03
      train.validate_every: 500
      evaluate.experiments: [generalization]
    sweep:
      data.series: [128, 512, 2048, 16384]
      seed: [0, 1, 2]
    models:
      moirai:
      moirai_l_reg: {model.l_reg: 0.01}
      moirai_l_reg_strong: {model.l_reg: 0.1}

  patchtst_192:
    title: PatchTST, horizon 192
    full_only: true
    set: *patchtst
    sweep: {model.horizon: [192]}
    models: {patchtst: {}, patchtst_l_reg: {model.l_reg: [0.007, 0.0032, 2e-4]}}
  patchtst_336:
    title: PatchTST, horizon 336
    full_only: true
    set: *patchtst
    sweep: {model.horizon: [336]}
    models: {patchtst: {}, patchtst_l_reg: {model.l_reg: [0.007, 0.0031, 1e-4]}}
  patchtst_720:
    title: PatchTST, horizon 720
    full_only: true
    set: *patchtst
    sweep: {model.horizon: [720]}
    models: {patchtst: {}, patchtst_l_reg: {model.l_reg: [0.004, 0.0032, 2e-4]}}

  itransformer_weather_96:
    title: iTransformer, Weather, horizon 96
    full_only: true
    set: &wide_itransformer
      table.file: weather.csv
      model: {width: 512, layers: 3, feed_forward: 512}
    sweep: {model.horizon: [96]}
    models: {itransformer: {}, itransformer_l_reg: {model.l_reg: [0.007, 0.0021, 6.3e-4]}}
  itransformer_weather_192:
    title: iTransformer, Weather, horizon 192
    full_only: true
    set: *wide_itransformer
    sweep: {model.horizon: [192]}
    models: {itransformer: {}, itransformer_l_reg: {model.l_reg: [0.007, 0.0021, 6.3e-4]}}
  itransformer_weather_336:
    title: iTransformer, Weather, horizon 336
    full_only: true
    set: *wide_itransformer
    sweep: {model.horizon: [336]}
    models: {itransformer: {}, itransformer_l_reg: {model.l_reg: [0.007, 0.0021, 6.3e-4]}}
  itransformer_weather_720:
    title: iTransformer, Weather, horizon 720
    full_only: true
    set: *wide_itransformer
    sweep: {model.horizon: [720]}
    models: {itransformer: {}, itransformer_l_reg: {model.l_reg: [0.006, 0.0018, 5.4e-4]}}

  patchtst_weather_96:
    title: PatchTST, Weather, horizon 96
    full_only: true
    set: &wide_patchtst
      table.file: weather.csv
      model: {architecture: patchtst, layers: 3, heads: 16, feed_forward: 256, patch: 16}
      model.dropout: 0.2
    sweep: {model.horizon: [96]}
    models: {patchtst: {}, patchtst_l_reg: {model.l_reg: [0.01, 0.003, 9e-4]}}
  patchtst_weather_192:
    title: PatchTST, Weather, horizon 192
    full_only: true
    set: *wide_patchtst
    sweep: {model.horizon: [192]}
    models: {patchtst: {}, patchtst_l_reg: {model.l_reg: [0.01, 0.003, 9e-4]}}
  patchtst_weather_336:
    title: PatchTST, Weather, horizon 336
    full_only: true
    set: *wide_patchtst
    sweep: {model.horizon: [336]}
    models: {patchtst: {}, patchtst_l_reg: {model.l_reg: [0.01, 0.003, 9e-4]}}
  patchtst_weather_720:
    title: PatchTST, Weather, horizon 720
    full_only: true
    set: *wide_patchtst
    sweep: {model.horizon: [720]}
    models: {patchtst: {}, patchtst_l_reg: {model.l_reg: [0.001, 0.003, 9e-5]}}
