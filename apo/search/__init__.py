"""What a technique is handed."""
