//! Commands at a prompt, or one a line from a pipe.

mod words;

use std::io::{self, BufRead, IsTerminal, Read, Write};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;

use crate::client::BODY_BYTES_MAX;

const LINE_BYTES_MAX: usize = BODY_BYTES_MAX;

pub type Word = Vec<u8>;

enum Line {
    Command(String, Vec<Word>),
    Help,
    Exit,
    Blank,
}

/// `perform` gets a command's name, in lower case, and its arguments. Its failure does not end the
/// shell, but makes a piped script's exit status non-zero. A failure to `print` does end it.
pub async fn run<Reply>(
    prompt: &str,
    help: &str,
    mut perform: impl AsyncFnMut(&str, &[Word]) -> Result<Reply>,
    print: impl Fn(Reply) -> Result<()>,
) -> Result<ExitCode> {
    let mut editor = io::stdin().is_terminal().then(DefaultEditor::new).transpose()?;
    let mut status = ExitCode::SUCCESS;
    while let Some(line) = editor.as_mut().map_or_else(read_plain, |it| read_typed(it, prompt))? {
        let reply = match parse(&line) {
            Ok(Line::Command(name, arguments)) => perform(&name, &arguments).await,
            Ok(Line::Help) => {
                crate::print(format!("{help}\n"))?;
                continue;
            }
            Ok(Line::Exit) => break,
            Ok(Line::Blank) => continue,
            Err(error) => Err(error),
        };
        match reply {
            Ok(reply) => print(reply)?,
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

/// `None` if nobody is there to ask. The question goes to standard error, since the output may be
/// on its way to a file.
pub fn confirm(question: &str) -> Result<Option<bool>> {
    if !(io::stdin().is_terminal() && io::stderr().is_terminal()) {
        return Ok(None);
    }
    write!(io::stderr(), "{question} (y/n) ")?;
    while let Some(line) = read_plain()? {
        match line.trim_ascii().to_ascii_lowercase().as_slice() {
            b"y" | b"yes" => return Ok(Some(true)),
            b"n" | b"no" => break,
            _ => write!(io::stderr(), "Answer y or n: ")?,
        }
    }
    Ok(Some(false))
}

fn read_typed(editor: &mut DefaultEditor, prompt: &str) -> Result<Option<Vec<u8>>> {
    match editor.readline(prompt) {
        Ok(line) => {
            editor.add_history_entry(&line)?;
            Ok(Some(line.into_bytes()))
        }
        Err(ReadlineError::Interrupted) => Ok(Some(Vec::new())),
        Err(ReadlineError::Eof) => Ok(None),
        Err(error) => Err(error.into()),
    }
}

fn read_plain() -> Result<Option<Vec<u8>>> {
    let mut line = Vec::new();
    let length = io::stdin().lock().take(LINE_BYTES_MAX as u64 + 1).read_until(b'\n', &mut line)?;
    ensure!(length <= LINE_BYTES_MAX, "a line is over {} MiB", LINE_BYTES_MAX >> 20);
    Ok((length > 0).then_some(line))
}

fn parse(line: &[u8]) -> Result<Line> {
    if line.trim_ascii_start().starts_with(b"#") {
        return Ok(Line::Blank);
    }
    let mut words = words::split(line)?.into_iter();
    let Some(name) = words.next() else { return Ok(Line::Blank) };
    let name = String::from_utf8_lossy(&name).to_lowercase();
    Ok(match name.as_str() {
        "exit" | "quit" => Line::Exit,
        "help" => Line::Help,
        _ => Line::Command(name, words.collect()),
    })
}

/// For a command that does harm on purpose.
pub fn confirm_by_name(name: &str, is_confirmed: bool) -> Result<()> {
    if is_confirmed {
        return Ok(());
    }
    ensure!(io::stdin().is_terminal(), "nothing was changed; --yes goes ahead");
    writeln!(io::stderr(), "Type {name} to go ahead:")?;
    let answer = io::stdin().lines().next().transpose()?;
    ensure!(answer.is_some_and(|it| it.trim() == name), "nothing was changed");
    Ok(())
}
