"""The two engines behind one interface. Nothing is started or imported until a fit needs it."""
