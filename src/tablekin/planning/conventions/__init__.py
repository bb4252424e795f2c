"""What holds of whole tables, and is seen to when they are drawn. Each is a fact about columns, and holds no value."""
