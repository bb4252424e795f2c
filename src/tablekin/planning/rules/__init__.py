"""Brings declared and discovered rules into the plan, as formulas and constraints."""
