# The pretraining ablation on DuConv, cut down for two CPU cores.
task: csrl
data:
  train: csrl:duconv.dev # a tenth of it becomes the dev set
  test: {duconv: csrl:duconv.test, newsdialog: csrl:newsdialog.test}
model:
  encoder: google-bert/bert-base-chinese
  layers: 1
pretrain:
  epochs: 3
  batch_size: 16
  lr: 2e-4
train:
  epochs: 2
  evaluations: 2
  lr: 2e-4
sweep:
  search: grid
  rows:
    none: {pretrain.enabled: false}
    MLM: {pretrain.objectives: {mlm: true}}
    MLM+SBO+PMO: &all {pretrain.objectives: {mlm: true, sbo: true, pmo: true}}
    α=0.8: {<<: *all, pretrain.noun_phrase_ratio: 0.8}
