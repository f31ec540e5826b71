tip: Shares in the shipping firm rose eight percent after a takeover bid.
