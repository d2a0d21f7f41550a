//! The resource types, with their defaults and validation rules.
