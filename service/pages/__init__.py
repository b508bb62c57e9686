"""The two pages for people: a model's report, and the upload page."""
