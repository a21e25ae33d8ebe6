# One class for each image. What a size leaves out is the network's default, or is derived.
cpu:
  channel_scale: 0.5
  batch_norm: true
  label_smoothing: 0.1
  batch_size: 32
  learning_rate: 0.002

published:
  height: 96
  width: 96
  batch_size: 128
  optimiser: adam
  beta2: 0.999
  learning_rate: 0.001
  schedule: constant
  weight_decay: 0.001
  clip_norm: 0
  augmentation: photo
  augment: 1

resnet18:
  base: resnet18
  warm_start: backbone
  cnn: resnet18
  height: 128
  label_smoothing: 0.1
  batch_size: 16
  learning_rate: 0.001
