//! Other people's test suites for their etcd clients, run unmodified by `e2e/suites/run.sh`.

use anyhow::{Result, ensure};
use quorate_harness::faults::output_of;
use tokio::process::Command;

use crate::subject::Subject;
use crate::tools::{output_folder, repository};

pub struct Suite {
    name: &'static str,
    /// Some tests skip silently, so the number matters.
    passes_on_etcd: usize,
    /// The tests that pass on etcd and cannot here.
    exceptions: &'static [&'static str],
}

#[derive(Clone, Copy, PartialEq)]
pub enum Server {
    Etcd,
    Quorate(Subject),
}

impl Suite {
    /// It expects client URLs on the first member, which in a `BftCluster` is a replica.
    pub const ETCD3GW: Self = Self { name: "etcd3gw", passes_on_etcd: 23, exceptions: &[] };
    /// It opens a snapshot as a bbolt database.
    pub const AETCD: Self =
        Self { name: "aetcd", passes_on_etcd: 61, exceptions: &["test_snapshot"] };
    pub const ETCD_CLIENT: Self = Self { name: "etcd-client", passes_on_etcd: 26, exceptions: &[] };

    pub async fn check(&self, server: Server) -> Result<()> {
        let mut command = Command::new(repository().join("e2e/suites/run.sh"));
        let exceptions = match server {
            Server::Etcd => vec![],
            Server::Quorate(_) => self.exceptions.into(),
        };
        match server {
            Server::Etcd => command.args([self.name, "etcd"]),
            Server::Quorate(subject) => {
                command.arg(self.name).arg(output_folder()?.join("quorate")).arg(subject.kind())
            }
        };
        let output = output_of(command.kill_on_drop(true)).await?;
        let results = |pytest: &'static str, cargo: &'static str| {
            output.lines().filter(move |line| line.starts_with(pytest) || line.ends_with(cargo))
        };
        let passes = results("PASSED ", " ... ok").count();
        let is_excepted = |line: &str| exceptions.iter().any(|name| line.contains(name));
        let is_as_expected = passes + exceptions.len() == self.passes_on_etcd
            && results("FAILED ", " ... FAILED").all(is_excepted);
        ensure!(is_as_expected, "{passes} of the tests of {} passed:\n{output}", self.name);
        let has_lied = output.contains("kv-gateway-0: kv-replica-3 has 3 strike(s)");
        ensure!(has_lied == (server == Server::Quorate(Subject::BftWithLiar)), "{output}");
        Ok(())
    }
}
