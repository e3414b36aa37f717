# Yavuz et al. 2020, Table 4: 10, 20 and 50 labelled dialogues. Each seed draws a new sample.
task: acts
data:
  train: gsim:sim-M/train
  unlabeled: gsim:sim-R/train
  dev: gsim:sim-R/dev
  test: gsim:sim-R/test
model:
  encoder: google-bert/bert-base-uncased
pretrain: # pre-BERT. Its length and batch size are our choice.
  enabled: {choice: [false, true]}
  epochs: 10
  batch_size: 32
  objectives: {mlm: true}
train:
  lr: 3e-5
  schedule: constant
  min_epoch_steps: 250 # our choice: ten dialogues fill only six batches
sweep:
  search: grid
  seeds: 3
  rows:
    10 STL: {data.max_train_dialogues: 10}
    10 STL+MTL+DAL: {data.max_train_dialogues: 10, train.losses: &both {mtl: true, dal: {teacher: self, guard: false}}}
    20 STL: {data.max_train_dialogues: 20}
    20 STL+MTL+DAL: {data.max_train_dialogues: 20, train.losses: *both}
    50 STL: {data.max_train_dialogues: 50}
    50 STL+MTL+DAL: {data.max_train_dialogues: 50, train.losses: *both}
