//! Choosing loopback ports that stay free while a node is between two lives.
//!
//! Each member gets a block of ports below the range from which systems number outgoing
//! connections. A run claims a block against other runs by holding the UDP port that has the number
//! of the block's admin port. So runs need no shared file, and a claim ends with its holder.

use std::collections::HashMap;
use std::fs;
use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::ops::Range;

use anyhow::{Context, Result};
use quorate_access::{Ports, RunFolder};

const BLOCK_SIZE: u16 = 4;
/// Ends before Kubernetes' node ports, and the ephemeral ports of Linux and macOS.
const BLOCKS: Range<u16> = 12_000 / BLOCK_SIZE..30_000 / BLOCK_SIZE;
const ATTEMPTS_MAX: usize = 1000;
/// How many ports from `--port` onwards are left for clients.
const CLIENT_PORTS_SPARED: u16 = 256;

pub struct Claim {
    pub ports: Ports,
    _held: Option<UdpSocket>,
}

pub struct PortPicker {
    folder: RunFolder,
    first_client_port: Option<u16>,
    client_ports: HashMap<String, u16>,
}

impl PortPicker {
    pub fn new(folder: RunFolder, first_client_port: Option<u16>) -> Self {
        Self { folder, first_client_port, client_ports: HashMap::new() }
    }

    /// `earlier` ports are kept even if they are taken, since peers know a member by them. The
    /// node then says which one is in use.
    pub fn claim(&self, earlier: Option<Ports>) -> Result<Claim> {
        match earlier {
            Some(ports) => Ok(Claim { ports, _held: hold(ports) }),
            None => self.claim_free_block(),
        }
    }

    /// Under `--port`, for a member that serves clients.
    pub fn client_port(&mut self, member: &str) -> Result<Option<u16>> {
        let Some(first) = self.first_client_port else { return Ok(None) };
        let next = first.checked_add(self.client_ports.len().try_into()?);
        let port = (self.client_ports.get(member).copied().or(next))
            .with_context(|| format!("--port {first} leaves no port for {member}"))?;
        self.client_ports.insert(member.into(), port);
        Ok(Some(port))
    }

    fn claim_free_block(&self) -> Result<Claim> {
        let on_record = self.ports_on_record();
        let is_for_clients = |port: u16| {
            let offset = self.first_client_port.and_then(|first| port.checked_sub(first));
            offset.is_some_and(|offset| offset < CLIENT_PORTS_SPARED)
        };
        let is_free = |port: u16| {
            !on_record.contains(&port)
                && !is_for_clients(port)
                && TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok()
        };
        let attempt = |_| {
            let draw = getrandom::u32().ok()? as usize;
            let first = BLOCKS.clone().nth(draw % BLOCKS.len())? * BLOCK_SIZE;
            let ports = Ports::counting_from(first);
            let held = hold(ports)?;
            UdpSocket::bind((Ipv4Addr::LOCALHOST, ports.peer)).ok()?;
            ports.all().into_iter().all(is_free).then_some(Claim { ports, _held: Some(held) })
        };
        (0..ATTEMPTS_MAX).find_map(attempt).context("found no free ports on 127.0.0.1")
    }

    /// Those of every resource in the folder, since a stopped one may come back.
    fn ports_on_record(&self) -> Vec<u16> {
        let entries = fs::read_dir(self.folder.resources()).into_iter().flatten().flatten();
        let folders =
            entries.map(|entry| self.folder.resource(&entry.file_name().to_string_lossy()));
        let published = folders.filter_map(|folder| folder.read_published().ok()?);
        published.flat_map(|all| all.members).flat_map(|member| member.ports.all()).collect()
    }
}

fn hold(ports: Ports) -> Option<UdpSocket> {
    UdpSocket::bind((Ipv4Addr::LOCALHOST, ports.admin)).ok()
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    /// Of 200 random blocks, some two are the same 99 times in 100.
    #[test]
    fn runs_that_know_nothing_of_each_other_get_different_ports() {
        let dir = tempfile::tempdir().unwrap();
        let claim = |_| PortPicker::new(RunFolder::new(dir.path()), None).claim(None).unwrap();
        let claims: Vec<Claim> = (0..200).map(claim).collect();
        let distinct: HashSet<u16> = claims.iter().flat_map(|claim| claim.ports.all()).collect();
        assert_eq!(distinct.len(), 800);
    }

    #[test]
    fn client_ports_count_up_from_the_first_and_stay_with_their_member() {
        let dir = tempfile::tempdir().unwrap();
        let mut picker = PortPicker::new(RunFolder::new(dir.path()), Some(65534));
        let mut client_port = |member| picker.client_port(member).map(Option::unwrap);
        assert_eq!(["a", "b", "a"].map(|name| client_port(name).unwrap()), [65534, 65535, 65534]);
        assert_eq!(client_port("c").unwrap_err().to_string(), "--port 65534 leaves no port for c");
    }
}
