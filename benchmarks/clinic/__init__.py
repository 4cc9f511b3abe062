"""Nine kinds of study that clinics meet, beside the standard analysis and a specialist."""
