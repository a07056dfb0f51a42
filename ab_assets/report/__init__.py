"""Scorecards for people to read: terminal, HTML, CSV and Markdown."""
