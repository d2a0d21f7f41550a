use std::net::IpAddr;
use std::path::PathBuf;

use clap::{Args, ValueEnum};

#[derive(Args, Clone, Debug)]
pub struct Options {
    #[arg(long)]
    pub(crate) role: RoleName,
    /// For a store, or PBFT for a replica of a BftCluster
    #[arg(long, default_value = "MultiPaxos")]
    pub(crate) protocol: Protocol,
    /// The cluster's id, in hexadecimal
    #[arg(long, value_parser = hexadecimal)]
    pub(crate) cluster: String,
    /// This member's name
    #[arg(long)]
    pub(crate) name: String,
    /// For a role that has a disk
    #[arg(long)]
    pub(crate) data_dir: Option<PathBuf>,
    /// The certificate and key for the admin port, from the operator
    #[arg(long)]
    pub(crate) token_file: PathBuf,
    /// The address to listen on [default: all]
    #[arg(long)]
    pub(crate) host: Option<IpAddr>,
    #[arg(long)]
    pub(crate) client_port: u16,
    #[arg(long)]
    pub(crate) peer_port: u16,
    /// Serves /livez, /readyz and /metrics
    #[arg(long)]
    pub(crate) probe_port: u16,
    #[arg(long)]
    pub(crate) admin_port: u16,
    #[arg(long, default_value = "MutualTLS")]
    pub(crate) client_security: ClientSecurity,
    /// Obey `quorate fault`
    #[arg(long)]
    pub(crate) fault_injection: bool,
    /// Stop when standard input closes, as it does when the parent dies
    #[arg(long)]
    pub(crate) exit_with_stdin: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum RoleName {
    /// A member of a PaxosStore
    Store,
    /// A member of a FailureDetectorMesh
    Detector,
    /// Orders the requests of a ReplicatedReservationService
    Sequencer,
    /// Executes them; with --protocol PBFT, a replica of a BftCluster
    Replica,
    /// Takes them from clients, and votes on the replies
    Frontend,
    /// Serves the clients of a BftCluster
    Gateway,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
#[value(rename_all = "verbatim")]
pub(crate) enum Protocol {
    MultiPaxos,
    RingBroadcast,
    PerKey,
    #[value(name = "PBFT")]
    Pbft,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum ClientSecurity {
    #[value(name = "MutualTLS")]
    MutualTls,
    #[value(name = "TLS")]
    Tls,
    #[value(name = "Plaintext")]
    Plaintext,
}

impl Options {
    /// Whether it is in a BftCluster.
    pub(crate) fn is_byzantine(&self) -> bool {
        self.protocol == Protocol::Pbft || self.role == RoleName::Gateway
    }
}

fn hexadecimal(text: &str) -> Result<String, std::num::ParseIntError> {
    u64::from_str_radix(text, 16).map(|_| text.into())
}
