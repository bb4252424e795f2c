"""What a user may ask of the output: conditions and given rows. Nothing here draws, or imports torch."""
