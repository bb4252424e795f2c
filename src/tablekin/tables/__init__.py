"""Arrow tables and frames of floats: keys, joins and counts, also of tables larger than memory."""
