tip: The opposition party has chosen a new leader.
