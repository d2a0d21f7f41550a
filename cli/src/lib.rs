//! The Quorate command line, behind the binaries `quorate` and `kubectl-quorate`.

mod arguments;
mod backups;
mod chaos;
mod client;
mod dashboard;
mod fault;
mod import;
mod kv;
mod manifests;
mod members;
mod pages;
mod reservations;
mod run;
mod shell;
mod status;
mod table;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Result, anyhow, bail};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use clap::{CommandFactory, Parser};
use futures::FutureExt;
use quorate_access::Location;

use arguments::{Arguments, Command, Reach};
use kv::Operation;
use reservations::{CUSTOMER, MANAGER};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Apart from 1, which is for a missing key or a failed check. clap uses it for bad usage too.
const EXIT_ERROR: u8 = 2;

pub fn main() -> ExitCode {
    let Arguments { command, location } = Arguments::parse();
    let outcome = match command {
        // A node builds its own runtime.
        Command::Node(options) => done(quorate_node::run(options)),
        Command::Run(options) => block_on(run::run(options, location)),
        Command::Status(options) => block_on(status::show(options, location).map(done)),
        Command::Dashboard(options) => block_on(dashboard::serve(options, location).map(done)),
        Command::Replace(options) => block_on(members::replace(options, location).map(done)),
        Command::Completions { shell } => done(print(completions(shell))),
        Command::Reach(command) => block_on(reach(command, location)),
    };
    outcome.unwrap_or_else(|error| {
        complain(&error);
        ExitCode::from(EXIT_ERROR)
    })
}

/// One thread is plenty. It also keeps one node from inheriting the pipe that is being made for
/// another, on systems that cannot create a pipe as close-on-exec.
fn block_on(work: impl Future<Output = Result<ExitCode>>) -> Result<ExitCode> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(work)
}

async fn reach(command: Reach, location: Location) -> Result<ExitCode> {
    let target = location.open(command.name()).await?;
    if let Some(lack) = command.objection(target.client_api()) {
        bail!("{} is a {}, which {lack}", target.name(), target.kind());
    }
    match command {
        Reach::Chaos(options) => chaos::run(&target, options).await,
        Reach::Switchover { pod, .. } => done(members::switch_over(&target, pod.as_deref()).await),
        Reach::Put { key, value, .. } => {
            let (key, value) = (key.into_encoded_bytes(), kv::value_from(value)?.into());
            kv::perform(target, Operation::Put { key, value }).await
        }
        Reach::Get { key, .. } => {
            kv::perform(target, Operation::Get { key: key.into_encoded_bytes() }).await
        }
        Reach::Delete { key, .. } => {
            kv::perform(target, Operation::Delete { key: key.into_encoded_bytes() }).await
        }
        Reach::Shell { .. } => kv::shell(target).await,
        Reach::Manager(visit) => reservations::serve(target, MANAGER, visit, false).await,
        Reach::Customer { visit, waitlist } => {
            reservations::serve(target, CUSTOMER, visit, waitlist).await
        }
        Reach::Backup { file: Some(file), member, .. } => {
            done(backups::to_file(&target, &file, member.as_deref()).await)
        }
        Reach::Backup { file: None, .. } => done(backups::to_s3(&target).await),
        Reach::Restore { file, .. } => done(backups::restore(&target, &file).await),
        Reach::Recover(options) => done(backups::recover(&target, options).await),
        Reach::Import(options) => done(import::import(&target, &options).await),
        Reach::Fault { pod, fault, lasting, .. } => {
            done(fault::inject(&target, &pod, fault, lasting).await)
        }
    }
}

fn done(outcome: Result<()>) -> Result<ExitCode> {
    outcome.map(|()| ExitCode::SUCCESS)
}

fn completions(shell: clap_complete::Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "quorate", &mut script);
    String::from_utf8_lossy(&script).into()
}

/// Nobody can guess it, and it is fit for a URL or a header.
fn random_token() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| anyhow!("no random numbers: {error}"))?;
    Ok(BASE64_URL_SAFE_NO_PAD.encode(bytes))
}

/// Unlike `print!`, it does not panic when the reader has gone.
fn print(text: String) -> Result<()> {
    Ok(io::stdout().write_all(text.as_bytes())?)
}

fn complain(error: &anyhow::Error) {
    // A reader that has seen enough, such as `head`, needs no telling.
    if error.downcast_ref().is_none_or(|io: &io::Error| io.kind() != io::ErrorKind::BrokenPipe)
        || error.chain().len() > 1
    {
        let _ = writeln!(io::stderr(), "error: {error:#}");
    }
}
