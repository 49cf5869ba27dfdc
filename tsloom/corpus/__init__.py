"""Reading a corpus of real series at scale, and packing it for the family `corpus`."""
