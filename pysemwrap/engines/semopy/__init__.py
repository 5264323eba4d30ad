"""The engine that needs no R: semopy holds each group's model, and this package joins them."""
