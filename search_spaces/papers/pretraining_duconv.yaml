# Wu et al. 2021, Table 1: the pretraining ablation on DuConv and NewsDialog.
# The paper pretrains on 46,000 raw dialogues. Here it is the annotated training dialogues alone.
task: csrl
data:
  train: csrl:duconv.train
  dev: csrl:duconv.dev
  test: {duconv: csrl:duconv.test, newsdialog: csrl:newsdialog.test}
model:
  encoder: google-bert/bert-base-chinese
  max_length: 256
pretrain:
  batch_size: 128
  lr: 5e-5
  schedule: constant
  noun_phrases: induced
train: # the paper gives no fine-tuning settings
  lr: 3e-5
  schedule: constant
sweep:
  search: grid
  seeds: 3
  rows:
    none: {pretrain.enabled: false}
    MLM: {pretrain.objectives: {mlm: true}}
    MLM+SBO: {pretrain.objectives: {mlm: true, sbo: true}}
    MLM+PMO: {pretrain.objectives: {mlm: true, pmo: true}}
    MLM+SBO+PMO: &all {pretrain.objectives: {mlm: true, sbo: true, pmo: true}}
    α=0.5: {<<: *all, pretrain.noun_phrase_ratio: 0.5}
    α=0.8: {<<: *all, pretrain.noun_phrase_ratio: 0.8}
