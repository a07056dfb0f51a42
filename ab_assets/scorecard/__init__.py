"""From parcels to scorecards. Nothing here sees a row, or may import `regional`."""
