"""Repairs of host faults, one a file. Each says when it can go."""
