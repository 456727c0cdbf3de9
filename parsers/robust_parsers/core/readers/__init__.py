"""One reader for each syntax of arguments. `base` states the contract that they share."""
