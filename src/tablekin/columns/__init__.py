"""One column's values: the codecs of those that are learned, and the fakers of those that are made up."""
