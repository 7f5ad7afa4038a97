"""What `SB3Agent` needs from torch and Stable-Baselines3; imported only when one is built."""
