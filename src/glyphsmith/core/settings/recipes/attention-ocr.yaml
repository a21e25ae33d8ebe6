# Attention OCR (Wojna et al. 2017). What a size leaves out is the network's default, or is derived.
cpu:
  even_contrast: true
  colour: grey
  height: 32
  views: 4
  endpoint: Conv2d_4a_3x3
  channel_scale: 0.5
  coordinates: true
  hidden_size: 128
  spotting: true
  batch_size: 16
  optimiser: muon
  learning_rate: 0.004
  guide_steps: 200
  augment: 0.5

published:
  blank_share: 0
  height: 150
  width: 600
  views: 4
  max_length: 37
  batch_size: 32
  optimiser: momentum
  learning_rate: 0.004
  schedule: constant
  weight_decay: 0.00004
  augmentation: street
  augment: 1
