"""From records as users have them to `Sites`."""
