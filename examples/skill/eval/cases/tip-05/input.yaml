tip: A local sprinter broke the national record for the 200 metres.
