"""`autopilot revert`: a run of one PR that takes merged work back."""
