# What is measured. auto takes the strongest signal that the files allow.
type: auto
