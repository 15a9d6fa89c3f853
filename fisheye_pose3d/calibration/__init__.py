"""The lens and the mount, learned from pictures."""
