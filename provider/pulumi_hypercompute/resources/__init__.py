"""What users call: typed classes generated from the specs, components and lookups."""
