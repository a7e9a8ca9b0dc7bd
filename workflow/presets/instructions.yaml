# Does a method beat plain fine-tuning on prompts and responses? A small instruction-tuned model learns to translate.
# Copy this file over params.yaml. It downloads the model (0.3 GB). Settings that are left out have their defaults.
format: 4

corpus:
  task: pairs
  source: multi30k # or your own Alpaca-style or chat records, such as `source: chats.jsonl` with a higher max_tokens
  address: null # a local copy of Multi30k, as a folder or an archive, to use instead of downloading it
  sentences: 800 # training pairs. Multi30k is in lower case, and the stock model's capitals count against it

model:
  pretrained: google/flan-t5-small
  prompt: "Translate German to English: {input}"
  lora: {rank: 8}

training:
  learning_rate: 0.001
  batch_size: 16
  max_epochs: 1
  patience: null
  evaluations_per_epoch: 1
  curve_sentences: 16

decoding: {beams: [1]}

evaluation: {train_sentences: 64, importance_sentences: 16}

seeds: [1] # add seeds to get verdicts

rows:
  stock: {label: STOCK, method: none}
  sft: {label: SFT, method: likelihood}
  tailr: {label: TAILR, method: tailr}
  mrt: {label: MRT, method: mrt, samples: 4}
