//! The Quorate command line.
