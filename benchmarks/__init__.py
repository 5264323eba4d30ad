"""Speed, verdict and hard-case studies. None of this runs in the test suite."""
