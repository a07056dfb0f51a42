"""All that passes between the regions and the merge: parcels, the rule on small groups, and the exchange."""
