tip: The bakery chain reported a fall in quarterly profit and will close six shops.
