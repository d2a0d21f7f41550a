//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, ValueEnum, value_parser};
use quorate_access::{ClientApi, Location};
use quorate_admin::Fault;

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
    #[command(flatten)]
    Reach(Reach),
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
}

/// The commands that reach a resource by name.
#[derive(clap::Subcommand)]
pub enum Reach {
    /// Show a resource's conditions, and what each member says about itself
    Status {
        /// The resource
        name: String,
        #[arg(short, long, value_enum, default_value_t = Format::Table)]
        output: Format,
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
        let (Self::Status { name, .. }
        | Self::Put { name, .. }
        | Self::Get { name, .. }
        | Self::Delete { name, .. }
        | Self::Shell { name }
        | Self::Manager(Visit { name, .. })
        | Self::Customer { visit: Visit { name, .. }, .. }
        | Self::Fault { name, .. }) = self;
        name
    }

    /// The API that the command speaks, if any, and what to say of a resource that lacks it.
    pub fn needs(&self) -> Option<(ClientApi, &'static str)> {
        match self {
            Self::Status { .. } | Self::Fault { .. } => None,
            Self::Put { .. } | Self::Get { .. } | Self::Delete { .. } | Self::Shell { .. } => {
                Some((ClientApi::KeyValue, "stores no keys"))
            }
            Self::Manager(_) | Self::Customer { .. } => {
                Some((ClientApi::Reservations, "takes no reservations"))
            }
        }
    }
}
