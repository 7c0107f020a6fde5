"""Trains several small networks at once, in float32."""
