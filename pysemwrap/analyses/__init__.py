"""Each analysis varies the constraints or the sample, and asks a Job for fits."""
