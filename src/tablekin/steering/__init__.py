"""What a user may ask of the output: conditions, given rows and weights. Nothing here draws, or imports torch."""
