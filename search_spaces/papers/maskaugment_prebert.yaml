# Yavuz et al. 2020, Tables 2, 3 and 5: pre-BERT and MLM, from movies to restaurants.
# Table 3's precision and recall are in `status --json`. For Table 5's scores per act, `train` one
# config and `evaluate` it.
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
sweep:
  search: grid
  seeds: 3
  rows:
    STL: {}
    STL+MLM: {train.losses: {mlm: true}}
    STL+MTL+DAL: {train.losses: {mtl: true, dal: {teacher: self, guard: false}}}
    STL+MTL+DAL+MLM: {train.losses: {mtl: true, dal: {teacher: self, guard: false}, mlm: true}}
