tip: Parliament will debate a bill to lower the voting age.
