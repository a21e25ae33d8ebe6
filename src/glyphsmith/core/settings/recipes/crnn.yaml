# A CNN, an RNN and CTC, as in captcha_trainer. What a size leaves out is the network's default, or is derived.
cpu:
  even_contrast: true
  # CNN5 gives a frame for 16 columns, which is too few to part doubled characters in a small input.
  cnn: vgg
  channel_scale: 0.25
  beam_width: 5
  batch_size: 16
  optimiser: muon
  learning_rate: 0.002

published:
  blank_share: 0
  height: 50
  width: 150
  beam_width: 5
  batch_size: 64
  optimiser: nesterov
  learning_rate: 0.01
  schedule: exponential
  weight_decay: 0
  clip_norm: 0
  augment: 0
