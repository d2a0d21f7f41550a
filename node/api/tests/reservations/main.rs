//! The reservation service's SOAP and JSON, in front of the real state machine.

mod desk;
mod json;
mod server;
mod soap;
