desk: Business
