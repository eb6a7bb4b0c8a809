"""Learn: the simulator and the lessons."""
