tip: A furniture retailer has filed for bankruptcy, owing millions to suppliers.
