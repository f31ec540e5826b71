# @package _global_
defaults:
  - override /threshold: above_90
technique:
  type: beam
budget:
  rounds: 5
