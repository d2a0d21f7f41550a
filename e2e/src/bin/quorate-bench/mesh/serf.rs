//! Serf agents on loopback, with their defaults.

use std::process::Stdio;
use std::time::Instant;

use anyhow::{Context, Result};
use quorate_e2e::etcd::free_addresses;
use quorate_e2e::tools::tool;
use quorate_e2e::wait::PATIENCE;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Child;
use tokio::sync::watch;
use tokio::time::timeout;

use super::Gossips;

pub struct Serf {
    agents: Vec<Child>,
    logs: Vec<watch::Receiver<Log>>,
}

#[derive(Default)]
struct Log {
    joins: usize,
    failures: Vec<Instant>,
}

impl Serf {
    /// Returns once every agent knows all the others.
    pub async fn start(size: usize) -> Result<Self> {
        let addresses = free_addresses(2 * size)?;
        let (gossip, rpc) = addresses.split_at(size);
        let mut serf = Self { agents: Vec::new(), logs: Vec::new() };
        for index in 0..size {
            let mut command = tool("serf")?;
            command.args([
                "agent",
                &format!("-node=m{index}"),
                &format!("-bind={}", gossip[index]),
            ]);
            command.arg(format!("-rpc-addr={}", rpc[index])).stdout(Stdio::piped());
            let mut agent =
                command.args((index > 0).then(|| format!("-join={}", gossip[0]))).spawn()?;
            let mut lines = BufReader::new(agent.stdout.take().context("no pipe")?).lines();
            let (writer, mut log) = watch::channel(Log::default());
            tokio::spawn(async move {
                while let Ok(Some(line)) = lines.next_line().await {
                    writer.send_modify(|log| {
                        log.joins += usize::from(line.contains("EventMemberJoin"));
                        log.failures.extend(line.contains("EventMemberFailed").then(Instant::now));
                    });
                }
            });
            timeout(PATIENCE, log.wait_for(|log| log.joins > 0)).await??;
            serf.agents.push(agent);
            serf.logs.push(log);
        }
        for log in &mut serf.logs {
            timeout(PATIENCE, log.wait_for(|log| log.joins >= size)).await??;
        }
        Ok(serf)
    }
}

impl Gossips for Serf {
    fn processes(&mut self) -> &mut [Child] {
        &mut self.agents
    }

    fn verdicts(&self) -> Vec<Vec<Instant>> {
        self.logs.iter().map(|log| log.borrow().failures.clone()).collect()
    }
}
