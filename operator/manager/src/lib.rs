//! The replica manager: observation in, next step out.
