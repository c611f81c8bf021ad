"""What the converters of Mitsuba's and pbrt's scenes share."""
