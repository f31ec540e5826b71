# @package _global_
defaults:
  - override /threshold: at_least_85
technique:
  type: feedback_refinement
budget:
  rounds: 5
eval_criteria: clarity, specificity, and effectiveness
