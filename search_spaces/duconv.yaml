# Chinese conversational SRL on DuConv, tested on NewsDialog too. Needs a GPU.
task: csrl
data:
  train: csrl:duconv.train
  dev: csrl:duconv.dev
  test: {duconv: csrl:duconv.test, newsdialog: csrl:newsdialog.test}
model:
  encoder: google-bert/bert-base-chinese
  max_length: 256
pretrain: # only choices here, so that trials share their pretraining
  enabled: {choice: [false, true]}
  objectives:
    mlm: true
    sbo: {enabled: {choice: [false, true]}}
    pmo: {enabled: {choice: [false, true]}}
  noun_phrase_ratio: {choice: [0.0, 0.5, 0.8]}
train:
  lr: {loguniform: [1e-5, 1e-4], default: 3e-5}
  losses:
    mtl:
      enabled: {choice: [true, false]}
      mask_rate: {uniform: [0.05, 0.3], default: 0.15}
sweep:
  trials: 30
