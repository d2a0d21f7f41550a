//! The admin API's types and client, for the node, the operator and the CLI.
//!
//! The API has two calls, both JSON over mutual TLS: `GET /v1/report` gives a [`Report`], and
//! `POST /v1/orders` takes an [`Order`].

#[cfg(feature = "client")]
mod client;
mod digests;
mod duty;
mod fault;
pub mod names;
mod order;
mod report;
mod sequencing;
#[cfg(feature = "client")]
pub mod tls;

#[cfg(feature = "client")]
pub use client::{AdminClient, AdminError};
pub use digests::{Verdict, compare_digests, may_install};
pub use duty::Duty;
pub use fault::{Fault, UnknownFault};
pub use order::{Certificates, Order};
pub use quorate_protocols::{
    Change, Incarnation, Member, Membership, Pass, PublicKey, Signer, Trust, detector, majority,
    mesh, pbft, voting,
};
pub use quorate_services::{Digest, RULES_VERSION, Settings, Usage, reservations};
pub use report::{
    Certified, Exposure, Medium, MeshReport, Phase, ReplicaReport, Report, Witness,
    latest_membership, membership_for,
};
pub use sequencing::{Directive, FrontEndReport, SequencerReport};

pub const REPORT_PATH: &str = "/v1/report";
pub const ORDERS_PATH: &str = "/v1/orders";
