# Inflection from 100 examples (Cotterell et al. 2017): write a word's form, given its lemma and its tags.
# Does seeing its own outputs help a model, and does plain noise help as much (Nicolai and Silfverberg 2020)?
format: 4

corpus:
  source: inflection # it brings `task: pairs` and `characters: true`
  language: en # docs/pairs.md lists the others
  size: low # 100 training examples; medium has 1,000 and high 10,000
  address: null # a local copy of the data, as a folder or an archive

model: {kind: transformer, hidden: 64, layers: 2, heads: 4, dropout: 0.2}

training:
  criterion: exact
  learning_rate: 0.002
  label_smoothing: 0.1
  batch_size: 20
  max_steps: 2000
  max_epochs: 400 # of five steps each
  evaluate_every: 200
  patience: null
  precision: float32 # bfloat16 is slower for a model this small

evaluation:
  main: exact
  measures: [edit_distance] # one wrong character loses an exact match, so only this shows a recovery

decoding:
  strategies: [greedy, {beam: 5}]

seeds: [1, 2, 3]

rows:
  likelihood: {label: Likelihood, method: likelihood}
  scheduled_sampling: {label: Scheduled sampling, method: scheduled_sampling, keep: 0.5}
  word_dropout: {label: Word dropout, method: word_dropout, keep: 0.5}
