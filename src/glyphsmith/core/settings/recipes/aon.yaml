# AON (Cheng et al. 2018). What a size leaves out is the network's default, or is derived.
cpu:
  even_contrast: true
  colour: grey
  clearest_grey: true
  height: 64
  width: 64
  channel_scale: 0.125
  hidden_size: 128
  # At this size, five poolings across would smear each character over its neighbours.
  pool_columns: false
  spotting: true
  quarter_turns: true
  batch_size: 16
  optimiser: muon
  learning_rate: 0.004
  guide_steps: 500

published:
  blank_share: 0
  height: 100
  width: 100
  max_length: 100
  label_case: lower
  quarter_turns: true
  rotation: 30
  augment: 0
  batch_size: 32
  optimiser: adadelta
  learning_rate: 1
  schedule: constant
  weight_decay: 0
  clip_norm: 0
