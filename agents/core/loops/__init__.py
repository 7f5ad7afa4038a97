"""The two ways to play: by stepping an env, and in blocks straight from the stream."""
