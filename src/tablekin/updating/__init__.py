"""Updates: new rows join a replay of the old ones, and training goes on from the old weights."""
