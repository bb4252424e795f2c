"""The `seq2seq` network: GPT-2 with a position for each token of a row, and an encoder for the row's context."""
