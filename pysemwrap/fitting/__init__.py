"""Ask an engine for fits, cache them, and turn them into the common result."""
