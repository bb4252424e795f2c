"""`schema.yml`: reading it, combining it with what the source declares, and printing it."""
