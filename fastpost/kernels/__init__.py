"""All compiled code: arrays in, arrays filled. No I/O, and no import from the rest."""
