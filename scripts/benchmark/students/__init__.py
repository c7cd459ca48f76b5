"""scripts/bench students: what a shortlist gains, a student beside Marian, and a quick start."""
