//! `put`, `get`, `delete` and the shell, over the plain HTTP key-value API.

mod client;
mod operation;
mod shell;

use std::ffi::OsString;
use std::io::{self, IsTerminal, Read};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use quorate_access::Target;

use crate::client::BODY_BYTES_MAX;
use client::Client;
pub use client::USER_VARIABLE;
pub use operation::Operation;
use operation::Reply;
pub use shell::shell;

const VALUE_BYTES_MAX: usize = BODY_BYTES_MAX;

pub async fn perform(target: Target, operation: Operation) -> Result<ExitCode> {
    let reply = Client::new(target).perform(&operation).await?;
    // A pipe or a file gets the value's bytes and no others.
    reply.print(if io::stdout().is_terminal() { "\n" } else { "" })?;
    Ok(if reply == Reply::Missing { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// An argument cannot hold every byte, nor very many. Standard input can.
pub fn value_from(argument: Option<OsString>) -> Result<Vec<u8>> {
    if let Some(value) = argument {
        return Ok(value.into_encoded_bytes());
    }
    ensure!(!io::stdin().is_terminal(), "give a VALUE, or pipe one to standard input");
    let mut value = Vec::new();
    let mut input = io::stdin().take(VALUE_BYTES_MAX as u64 + 1);
    input.read_to_end(&mut value).context("reading the value")?;
    ensure!(value.len() <= VALUE_BYTES_MAX, "the value is over {} MiB", VALUE_BYTES_MAX >> 20);
    Ok(value)
}
