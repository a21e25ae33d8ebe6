# SATRN (Lee et al. 2020). What a size leaves out is the network's default, or is derived.
cpu:
  even_contrast: true
  clearest_grey: true
  hidden_size: 64
  filter_size: 128
  encoder_layers: 3
  decoder_layers: 1
  attention_heads: 2
  dropout: 0
  spotting: true
  batch_size: 16
  optimiser: muon
  learning_rate: 0.008
  guide_steps: 200

published:
  blank_share: 0
  height: 32
  width: 100
  max_length: 24
  batch_size: 256
  optimiser: adam
  beta2: 0.999
  learning_rate: 0.0003
  schedule: cyclic
  weight_decay: 0
  augment: 0
  rotation: 34.4

big:
  like: published

middle:
  like: published
  hidden_size: 256
  filter_size: 1024

small:
  like: published
  hidden_size: 256
  filter_size: 1024
  encoder_layers: 9
  decoder_layers: 3
