"""What the commands do. Their argument parsing is in ``mmlt_cli``."""
