"""Draw data from stated or fitted parameters, and estimate the power of each rule."""
