"""tablekin learns a relational database and writes a synthetic one."""
