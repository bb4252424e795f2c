"""What the network is shown beside a row's own fields."""
