"""The agent interface, and what every agent needs: its task, decisions, history and loops."""
