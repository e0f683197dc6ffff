"""Everything that talks to FreeIPA."""
