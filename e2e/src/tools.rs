//! The programs that the tests run.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, ensure};
use tokio::process::Command;

pub fn repository() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
}

/// One of the tools that `e2e/tools.sh` knows, installed on first use.
pub fn tool(name: &'static str) -> Result<Command> {
    static INSTALLED: Mutex<BTreeMap<&str, PathBuf>> = Mutex::new(BTreeMap::new());
    let mut installed = INSTALLED.lock().unwrap_or_else(PoisonError::into_inner);
    if !installed.contains_key(name) {
        let mut installer = std::process::Command::new(repository().join("e2e/tools.sh"));
        let output = installer.arg(name).stderr(Stdio::inherit()).output()?;
        ensure!(output.status.success(), "could not install {name}");
        installed.insert(name, Path::new(str::from_utf8(&output.stdout)?.trim()).join(name));
    }
    Ok(command(&installed[name]))
}

pub fn quorate() -> Result<Command> {
    built("quorate")
}

/// One of our binaries, from the same cargo output folder as this program.
pub fn built(name: &str) -> Result<Command> {
    let path = output_folder()?.join(name);
    ensure!(path.is_file(), "{} is missing; `cargo build` with the same profile", path.display());
    Ok(command(&path))
}

/// A folder beside cargo's output. That is on a real disk, as the system's own may not be.
pub fn scratch_folder() -> Result<tempfile::TempDir> {
    let parent = output_folder()?.join("e2e");
    std::fs::create_dir_all(&parent)?;
    Ok(tempfile::Builder::new().prefix("run-").tempdir_in(parent)?)
}

pub fn output_folder() -> Result<PathBuf> {
    let executable = std::env::current_exe()?;
    let folder = executable.ancestors().skip(1).find(|folder| !folder.ends_with("deps"));
    Ok(folder.context("this program is in no folder")?.into())
}

fn command(path: &Path) -> Command {
    let mut command = Command::new(path);
    command.stdin(Stdio::null()).kill_on_drop(true);
    command
}
