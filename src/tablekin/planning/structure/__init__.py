"""The parts of a database, their links, and the steps that keys dictate."""
