tip: The regional bank is raising its mortgage rates next month.
