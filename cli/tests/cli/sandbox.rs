//! A scratch folder in which to run the binary.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use nix::pty::openpty;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::TempDir;

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(90);
pub const DIR: &str = ".quorate";

pub struct Sandbox(TempDir);

#[derive(Debug)]
pub struct Finished {
    pub code: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

/// A command that goes on, such as `quorate run`. It is stopped when this is dropped.
pub struct Run {
    child: Child,
    output: PathBuf,
}

pub fn store(name: &str, spec: &str) -> String {
    let header = "apiVersion: quorate.dev/v1alpha1\nkind: PaxosStore";
    format!("{header}\nmetadata:\n  name: {name}\nspec: {{{spec}}}\n")
}

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With a ready store called `kv`, from `kv.yaml`.
    pub fn with_store(spec: &str) -> (Self, Run) {
        let sandbox = Self::new();
        sandbox.write("kv.yaml", store("kv", spec));
        let run = sandbox.start(&["-f", "kv.yaml"]);
        run.wait_for("kv is ready");
        (sandbox, run)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    pub fn start(&self, arguments: &[&str]) -> Run {
        self.start_command("run.out", &[&["run"], arguments].concat())
    }

    pub fn start_command(&self, output: &str, arguments: &[&str]) -> Run {
        let output = self.path(output);
        let file = File::create(&output).unwrap();
        let mut command = self.command();
        command.args(arguments).stdin(Stdio::null());
        let child = command.stdout(file.try_clone().unwrap()).stderr(file).spawn().unwrap();
        Run { child, output }
    }

    pub fn quorate(&self, arguments: &[&str]) -> Finished {
        self.piped(arguments, b"")
    }

    pub fn piped(&self, arguments: &[impl AsRef<OsStr>], input: &[u8]) -> Finished {
        let mut command = self.command();
        command.args(["--dir", DIR]).args(arguments);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        let output = thread::scope(|scope| {
            // A command may refuse its input before it has read all of it.
            scope.spawn(move || stdin.write_all(input).ok());
            child.wait_with_output().unwrap()
        });
        let stderr = String::from_utf8_lossy(&output.stderr).into();
        Finished { code: output.status.code(), stdout: output.stdout, stderr }
    }

    /// Runs a command on a terminal, types each reply once its cue shows, and gives the exit code.
    pub fn typed(&self, arguments: &[&str], dialogue: &[(&str, &str)]) -> Option<i32> {
        let terminal = openpty(None, None).unwrap();
        let end = || terminal.slave.try_clone().unwrap();
        let mut command = self.command();
        command.args(["--dir", DIR]).args(arguments).env("TERM", "xterm");
        let mut child = command.stdin(end()).stdout(end()).stderr(end()).spawn().unwrap();

        let mut keyboard = File::from(terminal.master);
        let (mut screen, (show, shown)) = (keyboard.try_clone().unwrap(), mpsc::channel());
        thread::spawn(move || {
            let mut byte = [0];
            while screen.read_exact(&mut byte).is_ok() && show.send(byte[0]).is_ok() {}
        });
        for (cue, reply) in dialogue {
            let mut seen = Vec::new();
            while !seen.ends_with(cue.as_bytes()) {
                let Ok(byte) = shown.recv_timeout(PATIENCE) else {
                    child.kill().and_then(|()| child.wait()).unwrap();
                    panic!("no {cue:?} in:\n{}", String::from_utf8_lossy(&seen));
                };
                seen.push(byte);
            }
            keyboard.write_all(reply.as_bytes()).unwrap();
        }
        child.wait().unwrap().code()
    }

    pub fn status(&self, name: &str) -> Value {
        serde_json::from_str(&self.quorate(&["status", name, "-o", "json"]).text()).unwrap()
    }

    pub fn members(&self, name: &str) -> Vec<Value> {
        self.status(name)["status"]["members"].as_array().cloned().unwrap_or_default()
    }

    /// One field of every member.
    pub fn each(&self, name: &str, field: &str) -> Vec<Value> {
        self.members(name).iter().map(|member| member[field].clone()).collect()
    }

    pub fn wait_until_ready(&self, name: &str, generation: u64) {
        eventually(&format!("{name} is ready at generation {generation}"), || {
            let status = self.status(name);
            let mut conditions = status["status"]["conditions"].as_array().into_iter().flatten();
            conditions.any(|it| {
                it["type"] == "Ready"
                    && it["status"] == "True"
                    && it["observedGeneration"] == generation
            })
        });
    }

    fn command(&self) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_quorate"));
        command.current_dir(self.0.path()).env_remove("RUST_LOG");
        command
    }
}

impl Finished {
    /// The output of a command that must have succeeded.
    #[track_caller]
    pub fn text(&self) -> String {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        String::from_utf8(self.stdout.clone()).unwrap()
    }

    #[track_caller]
    pub fn assert_refused(&self, words: &[&str]) {
        assert_eq!((self.code, &self.stdout[..]), (Some(2), &b""[..]), "{}", self.stderr);
        assert_mentions(&self.stderr, words);
    }
}

impl Run {
    pub fn output(&self) -> String {
        fs::read_to_string(&self.output).unwrap()
    }

    #[track_caller]
    pub fn wait_for(&self, text: &str) {
        eventually(&format!("the run prints {text:?}"), || self.output().contains(text));
    }

    pub fn end(&mut self, with: Signal) -> ExitStatus {
        signal(&self.child.id().into(), with);
        self.child.wait().unwrap()
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("the run printed:\n{}", fs::read_to_string(&self.output).unwrap_or_default());
        }
        if self.child.try_wait().unwrap().is_none() {
            self.end(Signal::SIGTERM);
        }
    }
}

pub fn signal(pid: &Value, signal: Signal) {
    kill(Pid::from_raw(pid.as_i64().unwrap().try_into().unwrap()), signal).unwrap();
}

pub fn address(endpoint: &Value) -> &str {
    endpoint.as_str().unwrap().split_once("://").unwrap().1
}

/// True of a stopped process too, and false of a zombie.
pub fn listens(endpoint: &Value) -> bool {
    TcpStream::connect(address(endpoint)).is_ok()
}

#[track_caller]
pub fn assert_mentions(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "no {word:?} in:\n{text}");
    }
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < PATIENCE, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(50));
    }
}
