"""What the gate asks of the tables when a hosted step wants to run, or asks a question."""
