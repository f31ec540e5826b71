# @package _global_
defaults:
  - override /threshold: at_least_90
technique:
  type: opro
budget:
  rounds: 6
eval_criteria: clarity, specificity, and effectiveness
write: never
