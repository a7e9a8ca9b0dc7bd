"""The ways of decoding, one file each."""
