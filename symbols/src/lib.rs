//! Turns code addresses into source lines.
