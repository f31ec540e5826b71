# A support router with 100 model-written, model-labelled messages. It runs on the local model, with no key.
model: local
budget:
  calls: 600
