"""From findings to ranked suspects."""
