# @package _global_
defaults:
  - override /threshold: above_90
technique:
  type: textgrad
budget:
  rounds: 5
