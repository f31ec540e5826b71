tip: The mayor lost a vote of confidence in the council on Tuesday.
