"""Weights of rows, which training learns by and sampling draws by."""
