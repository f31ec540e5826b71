# @package _global_
defaults:
  - override /threshold: at_least_90
technique:
  type: contrastive
budget:
  rounds: 5
eval_criteria: clarity, specificity, and effectiveness
