"""scripts/bench students: what a shortlist gains, and a student beside Marian."""
