# The study behind golden.json: every method and kind of job, at about the smallest size at which they learn.
corpus: {source: text.txt, max_tokens: 16, test: 30, valid: 30, vocabulary: 300}
vectors: {source: vectors.txt}
model: {hidden: 16, code: 3}
training: {learning_rate: 0.02, batch_size: 32, max_epochs: 2, evaluations_per_epoch: 1, average: 0.5, precision: float32}
evaluation: {importance_samples: 3}
seeds: [1]
rows:
  lm: {method: likelihood}
  vae: {method: likelihood, latent: true, training: {free_bits: 1, kl_warmup: 1}}
  regularised:
    method: likelihood
    model: {dropout: 0.2, tied: true, embeddings: random}
    training: {schedule: cosine, warmup_steps: 3}
  word_dropout: {method: word_dropout, keep: 0.8}
  scheduled_sampling: {method: scheduled_sampling, keep: 0.7, decay: 1}
  raml: {method: raml, temperature: 0.15}
  erpo: {method: erpo, latent: true, alpha: 0.02, beta: 0.15}
  unlikelihood: {method: unlikelihood}
  sequences: {method: unlikelihood, sequences: 0.5, prefix_tokens: 2, continuation_tokens: 9}
  budget: {method: likelihood, training: {max_operations: 3.0e+7, schedule: cosine}}
  mixce: {method: mixce}
  tailr: {method: tailr, gamma: 0.1, floor: 0.3}
  grpo: {method: grpo, reward: chrf, samples: 3, updates: 2, kl: 0.1, start_from: lm, training: {max_steps: 3}}
  expert_iteration: {method: expert_iteration, reward: chrf, samples: 3, start_from: lm, training: {max_steps: 3}}
  distillation: {method: distillation, teacher: lm, beta: 0.5}
  transformer: {method: scheduled_sampling, keep: 0.8, model: {kind: transformer, heads: 2, layers: 1, dropout: 0.1}}
  pretraining:
    method: likelihood
    corpus: {task: ordering}
    model: {kind: lstm, dropout: 0.2, initialization: uniform}
    training: {optimizer: adagrad, learning_rate: 0.05, output_learning_rate: 0.1, max_epochs: 4, patience: null,
      average: 0, criterion: bleu, valid_beam: 2, valid_length_penalty: 0}
  seq2seq: {method: likelihood, start_from: pretraining, training: {max_epochs: 2}}
  BSO: &bso {method: bso, last_beam: 3, start_from: pretraining, training: {max_epochs: 2, learning_rate: 0.02, output_learning_rate: 0.2}}
  ConBSO: {<<: *bso, constrained: true}
generation: {temperatures: [1], samples: 30}
oracle: {teacher: lm, rows: [lm], prefixes: 20, particles: 2}
continuations: {oracle: lm, rows: [erpo], prompts: 4, prompt_tokens: 2, tokens: 4, particles: 2}
decoding: {beams: [1, 3], length_penalties: [0]}
