"""A trim loop, a survey of where objects lie, and a pipeline for when they scatter."""
