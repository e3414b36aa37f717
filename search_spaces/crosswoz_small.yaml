# CrossWOZ with and without pretraining, cut down for two CPU cores.
task: slu
data:
  train: crosswoz:val # a tenth of it becomes the dev set
  test: crosswoz:test
model:
  encoder: google-bert/bert-base-chinese
  layers: 1
  context_turns: 1
  pooling: turn_mean
pretrain:
  enabled: {choice: [false, true]}
  epochs: 1
  batch_size: 32
  lr: 2e-4
  objectives: {mlm: true, sbo: true, pmo: true}
  noun_phrase_ratio: 0.8
train:
  epochs: 1
  evaluations: 2
  lr: 3e-4
sweep:
  search: grid
