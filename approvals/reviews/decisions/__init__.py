"""People's decisions: who may make one, how it is counted, and whose turn it is."""
