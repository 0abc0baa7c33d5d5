"""The work of the commands in cli.py, one module each."""
