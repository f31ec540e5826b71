"""Ways to turn outcomes into one score."""
