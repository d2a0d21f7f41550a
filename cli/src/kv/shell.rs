//! The key-value shell.

use std::process::ExitCode;

use anyhow::{Result, bail};
use quorate_access::Target;

use super::Operation;
use super::client::Client;
use crate::shell::{self, Word};

const HELP: &str = r#"put KEY VALUE   set a key
get KEY         print its value
delete KEY      remove it
exit            leave
Quote a word that has spaces: put greeting "hello, world""#;

pub async fn shell(target: Target) -> Result<ExitCode> {
    let prompt = format!("{}> ", target.short_name());
    let mut client = Client::new(target);
    let perform = async |name: &str, words: &[Word]| client.perform(&parse(name, words)?).await;
    shell::run(&prompt, HELP, perform, |reply| Ok(reply.print("\n")?)).await
}

fn parse(command: &str, arguments: &[Word]) -> Result<Operation> {
    Ok(match (command, arguments) {
        ("put", [key, value]) => Operation::Put { key: key.clone(), value: value.clone().into() },
        ("get", [key]) => Operation::Get { key: key.clone() },
        ("delete", [key]) => Operation::Delete { key: key.clone() },
        ("put", _) => bail!("put takes a KEY and a VALUE; quote a word that has spaces"),
        ("get" | "delete", _) => bail!("{command} takes one KEY; quote a word that has spaces"),
        _ => bail!("no command is called {command:?}; there are put, get, delete and exit"),
    })
}
