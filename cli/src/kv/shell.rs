//! The `paxos>` shell.

use std::io::{self, BufRead, IsTerminal, Read};
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use quorate_access::Target;
use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;

use super::client::Client;
use super::{Operation, VALUE_BYTES_MAX, words};

const PROMPT: &str = "paxos> ";
const HELP: &str = r#"put KEY VALUE   set a key
get KEY         print its value
delete KEY      remove it
exit            leave
Quote a word that has spaces: put greeting "hello, world""#;
const LINE_BYTES_MAX: usize = VALUE_BYTES_MAX;

enum Line {
    Perform(Operation),
    Help,
    Exit,
    Blank,
}

/// A failed line does not end the shell, but it makes a piped script's exit status non-zero.
pub async fn shell(target: Target) -> Result<ExitCode> {
    let mut client = Client::new(target);
    let mut editor = io::stdin().is_terminal().then(DefaultEditor::new).transpose()?;
    let mut status = ExitCode::SUCCESS;
    while let Some(line) = editor.as_mut().map_or_else(read_piped, read_typed)? {
        let reply = match parse(&line) {
            Ok(Line::Perform(operation)) => client.perform(&operation).await,
            Ok(Line::Help) => {
                crate::print(format!("{HELP}\n"))?;
                continue;
            }
            Ok(Line::Exit) => break,
            Ok(Line::Blank) => continue,
            Err(error) => Err(error),
        };
        match reply {
            Ok(reply) => reply.print("\n")?,
            Err(error) => {
                crate::complain(&error);
                if editor.is_none() {
                    status = ExitCode::from(crate::EXIT_ERROR);
                }
            }
        }
    }
    Ok(status)
}

fn read_typed(editor: &mut DefaultEditor) -> Result<Option<Vec<u8>>> {
    match editor.readline(PROMPT) {
        Ok(line) => {
            editor.add_history_entry(&line)?;
            Ok(Some(line.into_bytes()))
        }
        Err(ReadlineError::Interrupted) => Ok(Some(Vec::new())),
        Err(ReadlineError::Eof) => Ok(None),
        Err(error) => Err(error.into()),
    }
}

fn read_piped() -> Result<Option<Vec<u8>>> {
    let mut line = Vec::new();
    let length = io::stdin().lock().take(LINE_BYTES_MAX as u64 + 1).read_until(b'\n', &mut line)?;
    ensure!(length <= LINE_BYTES_MAX, "a line is over {} MiB", LINE_BYTES_MAX >> 20);
    Ok((length > 0).then_some(line))
}

fn parse(line: &[u8]) -> Result<Line> {
    if line.trim_ascii_start().starts_with(b"#") {
        return Ok(Line::Blank);
    }
    let words = words::split(line)?;
    let Some((command, arguments)) = words.split_first() else { return Ok(Line::Blank) };
    let command = String::from_utf8_lossy(command).to_lowercase();
    Ok(match (command.as_str(), arguments) {
        ("put", [key, value]) => {
            Line::Perform(Operation::Put { key: key.clone(), value: value.clone().into() })
        }
        ("get", [key]) => Line::Perform(Operation::Get { key: key.clone() }),
        ("delete", [key]) => Line::Perform(Operation::Delete { key: key.clone() }),
        ("exit" | "quit", _) => Line::Exit,
        ("help", _) => Line::Help,
        ("put", _) => bail!("put takes a KEY and a VALUE; quote a word that has spaces"),
        ("get" | "delete", _) => bail!("{command} takes one KEY; quote a word that has spaces"),
        _ => bail!("no command is called {command:?}; there are put, get, delete and exit"),
    })
}
