"""The parts of the Sensitivity screen."""
