"""The ways to judge a claim. Each gives Evidence, and knows no claim."""
