# The STVNN paper's tables and figures. The settings were chosen on validation rows.
# full=true adds its five seeds at full size, and a search over its grid.
extends: streaming

table:
  season: 24

studies:
  molene_authors:
    title: Molene
    set: &molene_authors
      table.scaling: all
      streaming.learning_rate: 0.01
      evaluate.experiments: [authors_protocol]
    sweep: &steps {model.horizon: [1, 3, 5]}
    models: &models
      stvnn: {}
      stvf: &stvf {model: {architecture: stvf, widths: []}, train.learning_rate: 0.03}
      vnn: &vnn {model.architecture: vnn}
      vnn_lstm: {model.architecture: vnn_lstm}
      lstm: {model: {architecture: lstm, widths: [32]}, streaming.learning_rate: 0.1}
      tpca: &tpca
        model: {architecture: tpca, widths: [], components: 4}
        train.context: 2
        streaming: {optimizer: sgd, learning_rate: 0.1}
  molene:
    title: Molene
    set: {evaluate.experiments: [streaming]}
    sweep: *steps
    models: *models
  molene_published:
    title: Molene, with the one setting that the authors publish
    set: *molene_authors
    models:
      stvnn_as_published:
        model.widths: [128, 64]
        train: &published {context: 5, learning_rate: 1e-3}
        streaming: {optimizer: adam, learning_rate: 1e-3, forgetting: 0.01, clip: 1000}
      stvnn_with_online_sgd:  # which the paper uses on its synthetic streams
        model.widths: [128, 64]
        train: *published
        streaming: {optimizer: sgd, learning_rate: 1e-3, forgetting: 0.01, clip: 1000}

  exchange_rate_authors:
    title: Exchange rates
    set: &exchange_rate_authors
      table: &exchange_rate {file: exchange_rate.txt, skip: 1, season: 5}  # the authors lose a row
      table.scaling: all
      train: &exchange_rate_training {context: 2, batch_size: 32, learning_rate: 1e-3}
      streaming: {forgetting: 0.01, learning_rate: 0.01}
      evaluate.experiments: [authors_protocol]
    sweep: *steps
    models: *models
  exchange_rate:
    title: Exchange rates
    set:
      table: *exchange_rate
      train: *exchange_rate_training
      streaming.forgetting: 0.01
      evaluate.experiments: [streaming]
    sweep: *steps
    models: *models

  noaa_authors:
    title: NOAA
    set:
      table: {file: noaa.csv, scaling: all}
      train: &noaa_training {context: 8, batch_size: 32, epochs: 12}
      streaming: &noaa_online {forgetting: 0.01, learning_rate: 0.01}
      evaluate.experiments: [authors_protocol]
    sweep: *steps
    models: &noaa_models
      stvnn: {}
      stvf: *stvf
      vnn: *vnn
      vnn_lstm: {model: {architecture: vnn_lstm, widths: [16, 8]}}  # narrower, to save time
      lstm: &noaa_lstm
        model: {architecture: lstm, widths: [32]}
        streaming: {optimizer: adam, learning_rate: 1e-4}
      tpca: *tpca
  noaa:
    title: NOAA
    set:
      table.file: noaa.csv
      train: *noaa_training
      streaming: {forgetting: 0.01, optimizer: adam, learning_rate: 1e-4}
      evaluate.experiments: [streaming]
    sweep: *steps
    models: *noaa_models

  stability:
    title: Synthetic streams
    set:
      table.file: null
      data: &one_stream {series: 1, validation_series: 1, length: 4000}
      data.families: [smoothed_gaussian]
      model.order: 2
      train: &synthetic_training {context: 2, batch_size: 64, learning_rate: 1e-3, patience: 5}
    sweep:
      data.families.smoothed_gaussian.tail: [0.1, 0.9]
    models:
      stvnn: {}
      stvnn_window_5: {train.context: 5}
      stvnn_window_8: {train.context: 8}
      tpca: &whole_tpca {model: {architecture: tpca, widths: [], order: 1}, train.context: 2}
  molene_stability:
    title: Molene
    set: {evaluate.experiments: [stability]}
    models: &beside_tpca {stvnn: {}, tpca: *whole_tpca}
  exchange_rate_stability:
    title: Exchange rates
    set: {table: *exchange_rate, train: *exchange_rate_training, evaluate.experiments: [stability]}
    models: *beside_tpca
  noaa_stability:
    title: NOAA
    set: {table.file: noaa.csv, train: *noaa_training, evaluate.experiments: [stability]}
    models: *beside_tpca

  shifts:
    title: Synthetic streams
    set:
      table.file: null
      data: *one_stream
      data.families: [shifting_ar]
      model.order: 2
      train: *synthetic_training
      streaming: {series: 5, learning_rate: 3e-3}
    models:
      stvnn: {}
      stvnn_frozen_weights: {streaming.learning_rate: 0}
      stvnn_frozen_covariance: {streaming.covariance: frozen}
      stvf:
        model: {architecture: stvf, widths: []}
        train.learning_rate: 0.01
        streaming.learning_rate: 0.01
      tpca:
        model: {architecture: tpca, widths: [], order: 1}
        streaming.learning_rate: 0.03

  molene_full:
    title: Molene, five seeds
    full_only: true
    set: *molene_authors
    sweep: &seeds {model.horizon: [1, 3, 5], seed: [0, 1, 2, 3, 4]}
    models: *models
  exchange_rate_full:
    title: Exchange rates, five seeds
    full_only: true
    set: *exchange_rate_authors
    sweep: *seeds
    models: *models
  noaa_full:
    title: NOAA, five seeds of 40 epochs
    full_only: true
    set:
      table: {file: noaa.csv, scaling: all}
      train: {context: 8, batch_size: 32}
      streaming: *noaa_online
      evaluate.experiments: [authors_protocol]
    sweep: *seeds
    models:
      stvnn: {}
      stvf: *stvf
      vnn: *vnn
      vnn_lstm: {model.architecture: vnn_lstm}
      lstm: *noaa_lstm
      tpca: *tpca
  search:
    title: The paper's grid
    full_only: true
    set: *molene_authors
    sweep:
      table: [{file: molene.csv}, *exchange_rate, {file: noaa.csv}]
      train.context: [2, 3, 5, 8]
      model.order: [1, 2, 3]
      streaming.forgetting: [0.01, 0.1, 0.3]
