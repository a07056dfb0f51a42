"""A/B test scorecards for teams whose data may not leave its region."""
