//! The admin API's types and client, for the node, the operator and the CLI.
//!
//! It is HTTP over mutual TLS. `GET /v1/report` gives a [`Report`], and `POST /v1/orders` takes an
//! [`Order`]. A member that holds state also has the calls of [`state`].

#[cfg(feature = "client")]
mod client;
mod digests;
mod duty;
mod fault;
pub mod names;
mod order;
mod report;
mod sequencing;
pub mod state;
#[cfg(feature = "client")]
pub mod tls;

#[cfg(feature = "client")]
pub use client::{AdminClient, AdminError, Download};
pub use digests::{Verdict, compare_digests, may_install};
pub use duty::Duty;
pub use fault::{Fault, UnknownFault};
pub use order::{Certificates, KeyedCertificate, Order};
pub use quorate_protocols::{
    Change, Genesis, Incarnation, Member, Membership, Pass, PublicKey, Signer, Trust, detector,
    majority, mesh, pbft, voting,
};
pub use quorate_services::{Digest, RULES_VERSION, Settings, Usage, backup, reservations};
pub use report::{
    Certified, Exposure, Medium, MeshReport, Phase, ReplicaReport, Report, Supplied, Witness,
    latest_membership, membership_for,
};
pub use sequencing::{Directive, FrontEndReport, SequencerReport};

pub const REPORT_PATH: &str = "/v1/report";
pub const ORDERS_PATH: &str = "/v1/orders";
