//! Reaches one resource by name, on a Kubernetes cluster or in the folder of a local run.
//!
//! A [`Location`] says where to look, and [`Location::open`] gives a [`Target`]. A target keeps no
//! connection and remembers nothing that can change, so it stays good while members come and go,
//! and it never needs the operator. Each of its calls has a deadline; what a caller then does with
//! a stream needs a deadline of its own.

mod cluster;
mod error;
mod event;
mod finder;
mod folder;
mod kinds;
mod location;
mod target;

pub use cluster::call as call_kubernetes;
pub use error::AccessError;
pub use event::Event;
pub use finder::Finder;
pub use folder::{LocalMember, Published, ResourceFolder, RunFolder, read_entries};
pub use location::Location;
pub use quorate_crds::{ClientApi, ClientSecurity, Ports};
pub use target::{Alpn, Member, Port, Stream, Target, status_of};
