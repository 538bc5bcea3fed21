"""The text that the examples for long documents share. The place and the people are made up."""

LIGHTHOUSE = (
    "The lighthouse at Skarvøy stands on a rock two miles from the mainland. Work on it began in "
    "1861, after three ships were lost in a single winter, and took six summers, because the "
    "masons could land only in calm weather. The granite came from a quarry near Bergen and was "
    "cut to shape before it was loaded.\n\n"
    "For its first fifty years the lamp burned whale oil, then paraffin, and Siemens gave it "
    "electric light in 1938. Supplies came by boat once a month, and the keepers grew potatoes in "
    "soil that they had brought over in sacks.\n\n"
    "The last keeper, Zoë Lindqvist, left the rock in 1994, when the light was made automatic, and "
    "moved to São Paulo. Today the building is a station for counting seabirds."
)
