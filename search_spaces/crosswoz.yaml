# Chinese intents and slots on CrossWOZ, over the pretraining objectives and α. Needs a GPU.
task: slu
data:
  train: crosswoz:train
  dev: crosswoz:val
  test: crosswoz:test
model:
  encoder: google-bert/bert-base-chinese
  context_turns: 3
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
