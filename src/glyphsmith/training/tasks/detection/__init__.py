"""Learning where the wanted texts lie in whole images."""
