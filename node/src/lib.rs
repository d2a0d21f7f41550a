//! The multi-role node binary.
