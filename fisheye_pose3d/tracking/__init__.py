"""Identity, filtering and posture over time."""
