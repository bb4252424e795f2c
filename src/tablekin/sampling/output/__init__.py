"""From drawn frames to tables in the source's types, shard by shard."""
