"""Effects: the record of each time that something irreversible is started."""
