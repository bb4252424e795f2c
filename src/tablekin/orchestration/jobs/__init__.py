"""What one command does: its source, its graph, its checks and its deliveries."""
