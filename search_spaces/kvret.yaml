# English intents and slots on KVRET with BERT-tiny: a sweep for two CPU cores.
task: slu
data:
  train: convlab:kvret/train
  dev: convlab:kvret/validation
  test: convlab:kvret/test
model:
  encoder: google/bert_uncased_L-2_H-128_A-2
  context_turns: 1
  pooling: turn_mean
pretrain:
  enabled: {choice: [false, true]}
  batch_size: 32
  lr: 5e-4
  objectives: {mlm: true, sbo: true, pmo: true}
  noun_phrase_ratio: 0.8
train:
  epochs: 3
  batch_size: 32
  lr: {loguniform: [3e-4, 2e-3], default: 5e-4}
sweep:
  trials: 6
  confirm: {finalists: 1, seeds: 3}
