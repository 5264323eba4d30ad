"""The engine that runs lavaan, through rpy2 in worker processes."""
