//! `manager` and `customer`, over a reservation service's JSON API.

mod client;
mod commands;
mod listing;

use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use quorate_access::Target;

use crate::arguments::{Format, Visit};
use crate::shell::{self, Word};
use client::Client;
pub use commands::{CUSTOMER, MANAGER};
use commands::{RESERVE, Role, WAITLIST};

const WAITLIST_FLAG: &str = "--waitlist";

struct Session {
    client: Client,
    role: Role,
    format: Format,
    /// Every `reserve` joins the waitlist if it must, without asking.
    always_waits: bool,
}

pub async fn serve(
    target: Target,
    role: Role,
    visit: Visit,
    always_waits: bool,
) -> Result<ExitCode> {
    let (client, help) = (Client::new(target, &role, &visit.id), role.help());
    let mut session = Session { client, role, format: visit.output, always_waits };
    let print = |text| crate::print(text + "\n");
    let Some((name, arguments)) = visit.command.split_first() else {
        let perform = async |name: &str, words: &[Word]| {
            let words: Result<_, _> = words.iter().map(|word| str::from_utf8(word)).collect();
            session.perform(name, words.context("the line is not UTF-8")?).await
        };
        let help = format!("{help}\nQuote a word that has spaces. To leave, type exit.");
        return shell::run(&format!("{}> ", visit.id), &help, perform, print).await;
    };
    print(match name.as_str() {
        "help" => help,
        _ => session.perform(name, arguments.iter().map(String::as_str).collect()).await?,
    })?;
    Ok(ExitCode::SUCCESS)
}

impl Session {
    /// Gives what to print.
    async fn perform(&mut self, name: &str, mut arguments: Vec<&str>) -> Result<String> {
        let command = self.role.command(name)?;
        let is_reserve = command.name == RESERVE.name;
        let flags = arguments.extract_if(.., |it| is_reserve && *it == WAITLIST_FLAG).count();
        let mut call = command.call(&arguments)?;
        let mut answer = self.client.send(&call, None).await?;
        if is_reserve && answer.is_refusal("DatesTaken") {
            if flags == 0 && !self.always_waits {
                offer_waitlist(&answer.complaint())?;
            }
            call = WAITLIST.call(&arguments)?;
            answer = self.client.send(&call, None).await?;
        }
        let reply = self.client.complete(&call, &answer).await?;
        Ok(match (self.format, &call.command.listing) {
            (Format::Json, _) => format!("{reply:#}"),
            (Format::Table, Some(listing)) => listing.render(&reply),
            (Format::Table, None) => reply["message"].as_str().unwrap_or_default().into(),
        })
    }
}

/// Fails unless the customer accepts.
fn offer_waitlist(refusal: &str) -> Result<()> {
    match shell::confirm(&format!("{refusal}\nJoin the waitlist?"))? {
        Some(true) => Ok(()),
        Some(false) => bail!("the dates are taken, so nothing was reserved"),
        None => bail!("{refusal} To do so, add {WAITLIST_FLAG}, or use the command waitlist."),
    }
}
