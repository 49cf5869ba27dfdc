# A model, a loss and a suite of one's own, beside MOIRAI: tsloom run run.yaml
plugins: [gru.py, log_cosh.py, spikes.py]

data: {series: 16384, validation_series: 256, d: [1, 2], q: [1, 2]}
model: {width: 32, layers: 2, heads: 2, history: 4, rotary_base: 100}
train: {steps: 400, batch_size: 64, context: 32, learning_rate: 5e-3, workers: 1}
evaluate: {experiments: [context, spikes], series: 200, contexts: [16, 32]}

studies:
  own:
    title: A GRU beside MOIRAI
    models:
      moirai: {}
      gru: {model.architecture: gru, model.hidden: 32}
      gru_log_cosh: {model.architecture: gru, model.hidden: 32, train.loss: log_cosh}
