//! The command line.

use std::ffi::OsString;
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, ValueEnum, value_parser};
use quorate_access::{ClientApi, Location};
use quorate_admin::Fault;
use quorate_chaos::Step;

use crate::reservations::{CUSTOMER, MANAGER};

/// Self-healing replicated services, on Kubernetes or as local processes
#[derive(Parser)]
#[command(name = "quorate", version)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub location: Location,
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run resources as local processes, in the foreground, with their data in --dir or .quorate
    Run(Run),
    /// Show a resource's conditions and what each member says, or list the resources
    Status(Status),
    /// Serve a live, read-only web page of the resources, on loopback
    Dashboard(Dashboard),
    /// Rebuild one member on a new volume, if the others can spare it
    Replace(Replace),
    #[command(flatten)]
    Reach(Reach),
    /// Print a script that completes commands and options in a shell
    #[command(after_help = "For example: source <(quorate completions bash)")]
    Completions { shell: clap_complete::Shell },
    /// One member, as `quorate run` starts it
    #[command(hide = true)]
    Node(quorate_node::Options),
}

#[derive(Args)]
pub struct Run {
    /// A manifest, a folder of them, or - for standard input [default: the examples]
    #[arg(short, long, value_name = "FILE_OR_FOLDER")]
    pub filename: Option<PathBuf>,
    /// The port of the first member that serves clients; the others count up [default: free ones, kept in DIR]
    #[arg(long, value_name = "FIRST_CLIENT_PORT", value_parser = value_parser!(u16).range(1..))]
    pub port: Option<u16>,
    /// The loopback address to listen on, such as ::1
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1", value_parser = loopback)]
    pub host: IpAddr,
}

fn loopback(text: &str) -> anyhow::Result<IpAddr> {
    let address: IpAddr = text.trim_matches(['[', ']']).parse()?;
    anyhow::ensure!(address.is_loopback(), "a local run listens on loopback alone");
    Ok(address)
}

/// The commands that reach a resource by name.
#[derive(clap::Subcommand)]
pub enum Reach {
    /// Strike a resource with faults under a checked workload; exit with 1 if a check fails
    Chaos(Chaos),
    /// Have another member lead
    Switchover {
        /// The resource
        name: String,
        /// [default: the healthy follower that is furthest ahead]
        pod: Option<String>,
    },
    /// Set a key
    #[command(allow_negative_numbers = true)]
    Put {
        /// The resource
        name: String,
        key: OsString,
        /// [default: the bytes of standard input]
        value: Option<OsString>,
    },
    /// Print a key's value; fail if it does not exist
    #[command(allow_negative_numbers = true)]
    Get {
        /// The resource
        name: String,
        key: OsString,
    },
    /// Remove a key; fail if it does not exist
    #[command(allow_negative_numbers = true)]
    Delete {
        /// The resource
        name: String,
        key: OsString,
    },
    /// Put, get and delete at a prompt, or from a piped script
    Shell {
        /// The resource
        name: String,
    },
    /// Manage an office of a reservation service
    #[command(allow_negative_numbers = true, after_help = MANAGER.help())]
    Manager(Visit),
    /// Find and book vehicles at a reservation service
    #[command(allow_negative_numbers = true, after_help = CUSTOMER.help())]
    Customer {
        #[command(flatten)]
        visit: Visit,
        /// If the dates of a `reserve` are taken, join the waitlist without asking
        #[arg(long)]
        waitlist: bool,
    },
    /// Back a resource up to a file, which needs no quorum and no operator, or to its S3 storage
    Backup {
        /// The resource
        name: String,
        /// [default: where spec.backup says]
        file: Option<PathBuf>,
        /// Take this member's state [default: the one that is furthest ahead]
        #[arg(long, requires = "file")]
        member: Option<String>,
    },
    /// Found a new resource from a backup file; its spec must say `restoreFrom: {}`
    Restore {
        /// The resource
        name: String,
        file: PathBuf,
    },
    /// Found a resource again after it has lost its quorum for good; the last writes may be lost
    Recover(Recover),
    /// Copy a running etcd into a new store; its spec must say `restoreFrom: {}`
    Import(Import),
    /// Make a member misbehave; its spec must say `faultInjection: true`
    Fault {
        /// The resource
        name: String,
        /// The member, such as kv-store-0
        pod: String,
        /// lie, equivocate, corrupt, diverge, crash, freeze, mute, cut=POD, loss=0.1, delay=50ms
        /// or clear
        fault: Fault,
        /// How long the fault lasts
        #[arg(long = "for", value_name = "DURATION", default_value = "5m")]
        #[arg(value_parser = humantime::parse_duration)]
        lasting: Duration,
    },
}

#[derive(Args)]
pub struct Status {
    /// The resource [default: a line for each]
    pub name: Option<String>,
    #[arg(short, long, value_enum, default_value_t = Format::Table)]
    pub output: Format,
    /// Go on showing it as it changes
    #[arg(short, long)]
    pub watch: bool,
    /// List the resources of every namespace
    #[arg(short = 'A', long, conflicts_with_all = ["name", "dir"])]
    pub all_namespaces: bool,
}

#[derive(Args)]
pub struct Dashboard {
    /// Only these resources [default: all]
    pub names: Vec<String>,
    /// [default: a free one]
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    pub port: u16,
    /// Show the resources of every namespace
    #[arg(short = 'A', long, conflicts_with = "dir")]
    pub all_namespaces: bool,
}

#[derive(Args)]
#[command(allow_missing_positional = true)]
pub struct Replace {
    /// The resource [default: the one that POD is named after]
    pub name: Option<String>,
    /// The member, such as kv-store-0
    pub pod: String,
}

const STEPS_HELP: &str = "\
A step is a fault and whom it strikes, or several joined by `and`: 'lie replica-3 and kill leader'.
  Faults: kill, lose-volume, partition, crash, freeze, mute, cut=WHOM, loss=0.1, delay=50ms, corrupt,
          diverge, lie, equivocate. All but kill need `faultInjection: true` in the spec.
  Whom:   any (the default), leader, follower, tolerated, all, a role, or a member.";

#[derive(Args)]
#[command(after_help = STEPS_HELP)]
pub struct Chaos {
    /// The resource
    pub name: String,
    /// A file with an Experiment, or - for standard input. The other options override it
    #[arg(short, long, value_name = "FILE")]
    pub filename: Option<PathBuf>,
    /// A step; repeat it for more [default: all that suit the resource]
    #[arg(long = "fault", value_name = "STEP")]
    pub steps: Option<Vec<Step>>,
    /// Draw steps at random for this long [default: each given step once, or else 1m]
    #[arg(long, value_parser = humantime::parse_duration)]
    pub duration: Option<Duration>,
    /// Repeats an earlier choice of steps and members [default: a random one]
    #[arg(long)]
    pub seed: Option<u64>,
    /// How long a freeze or a network fault lasts [default: 4s]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    pub hold: Option<Duration>,
    /// Fail if a fault takes longer to heal [default: 6m]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    pub heal_within: Option<Duration>,
    /// Fail if a mesh takes longer to report a fault [default: 3s and twice its own deadline]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    pub detect_within: Option<Duration>,
    /// Its keys go under this and a random part [default: quorate-chaos/]
    #[arg(long, value_name = "PREFIX")]
    pub key_prefix: Option<String>,
    /// Inject nothing, and check while another tool does
    #[arg(long, conflicts_with = "steps")]
    pub observe_only: bool,
    /// Print the schedule and check your rights, but change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Write a self-contained HTML report
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,
    #[arg(short, long, value_enum, default_value_t = Format::Table)]
    pub output: Format,
    /// Do not ask before killing pods
    #[arg(short, long)]
    pub yes: bool,
}

#[derive(Args)]
pub struct Recover {
    /// The resource
    pub name: String,
    /// Start from this survivor [default: the one that is furthest ahead]
    #[arg(long, group = "source")]
    pub member: Option<String>,
    /// Start from the last backup in S3 instead
    #[arg(long, group = "source")]
    pub from_backup: bool,
    /// Start from a backup file instead
    #[arg(long, group = "source", value_name = "FILE")]
    pub from_file: Option<PathBuf>,
    /// Where to save the survivor's state first [default: NAME-TIME.backup]
    #[arg(long, value_name = "FILE")]
    pub save: Option<PathBuf>,
    /// Do not ask
    #[arg(short, long)]
    pub yes: bool,
}

#[derive(Args)]
pub struct Import {
    /// The resource
    pub name: String,
    /// One of etcd's client URLs, such as https://10.0.0.1:2379
    #[arg(long, value_name = "URL")]
    pub from: http::Uri,
    /// The CA that etcd's certificate is under
    #[arg(long, value_name = "FILE")]
    pub cacert: Option<PathBuf>,
    /// A client certificate for etcd
    #[arg(long, value_name = "FILE", requires_all = ["key", "cacert"])]
    pub cert: Option<PathBuf>,
    /// Its key
    #[arg(long, value_name = "FILE", requires = "cert")]
    pub key: Option<PathBuf>,
    /// A user with the role root, if etcd has authentication on
    #[arg(long, value_name = "NAME:PASSWORD", env = "ETCDCTL_USER", hide_env_values = true)]
    pub user: Option<String>,
}

#[derive(Args)]
pub struct Visit {
    /// The resource
    pub name: String,
    /// Who you are, such as MTLM1111 for a manager or MTLU1111 for a customer
    pub id: String,
    // Not a subcommand, which clap would also see in a resource that is called `bookings`.
    /// One of those below [default: a prompt, or one command a line from a pipe]
    pub command: Vec<String>,
    #[arg(short, long, value_enum, default_value_t = Format::Table)]
    pub output: Format,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Table,
    Json,
}

impl Reach {
    pub fn name(&self) -> &str {
        let (Self::Switchover { name, .. }
        | Self::Chaos(Chaos { name, .. })
        | Self::Put { name, .. }
        | Self::Get { name, .. }
        | Self::Delete { name, .. }
        | Self::Shell { name }
        | Self::Manager(Visit { name, .. })
        | Self::Customer { visit: Visit { name, .. }, .. }
        | Self::Backup { name, .. }
        | Self::Restore { name, .. }
        | Self::Recover(Recover { name, .. })
        | Self::Import(Import { name, .. })
        | Self::Fault { name, .. }) = self;
        name
    }

    /// What to say of a resource that speaks `api`, if the command is of no use with it.
    pub fn objection(&self, api: ClientApi) -> Option<&'static str> {
        match self {
            Self::Chaos(_) | Self::Fault { .. } => None,
            Self::Switchover { .. } => (api == ClientApi::Mesh).then_some("has no leader"),
            Self::Put { .. }
            | Self::Get { .. }
            | Self::Delete { .. }
            | Self::Shell { .. }
            | Self::Import(_) => (api != ClientApi::KeyValue).then_some("stores no keys"),
            Self::Manager(_) | Self::Customer { .. } => {
                (api != ClientApi::Reservations).then_some("takes no reservations")
            }
            Self::Backup { .. } | Self::Restore { .. } | Self::Recover(_) => {
                (api == ClientApi::Mesh).then_some("stores nothing")
            }
        }
    }
}
