//! The admin API's types and client.
