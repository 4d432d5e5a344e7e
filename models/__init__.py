"""The two model systems and what they share. Frames in, frames out."""
