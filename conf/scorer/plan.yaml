# @package _global_
defaults:
  - override /threshold: above_80
scorer:
  type: plan
