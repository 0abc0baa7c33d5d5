"""What measures speed and the catch rate. No test is timed."""
