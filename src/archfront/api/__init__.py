"""A function for each command. Their imports wait inside them, so that the package and the command start fast."""
