"""The kinds of network, behind one interface: `engine.py`."""
