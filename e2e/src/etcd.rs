//! Real etcd: its client, and a cluster of it on loopback.

use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use quorate_admin::tls::Credentials;
use quorate_harness::faults::output_of;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::Value;
use tempfile::TempDir;
use tokio::process::{Child, Command};

use crate::bed::ClientPort;
use crate::tools::{scratch_folder, tool};
use crate::wait::until;

/// `etcdctl` over TLS, with its own copy of the credentials.
pub struct Etcdctl {
    folder: TempDir,
    flags: &'static [&'static str],
}

impl Etcdctl {
    pub fn with(credentials: &Credentials) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        for (name, contents) in credentials.files() {
            fs::write(folder.path().join(name), contents)?;
        }
        Ok(Self { folder, flags: &["--cacert=ca.crt", "--cert=tls.crt", "--key=tls.key"] })
    }

    /// Trusts the server, but shows it no certificate.
    pub fn anonymous(credentials: &Credentials) -> Result<Self> {
        Ok(Self { flags: &["--cacert=ca.crt"], ..Self::with(credentials)? })
    }

    /// `words` are split at spaces.
    pub async fn run(&self, port: &ClientPort, words: &str) -> Result<String> {
        Ok(output_of(&mut self.command(port.port, words)?).await?)
    }

    /// It asks for `localhost`, and not an address.
    pub async fn run_by_name(&self, port: &ClientPort, words: &str) -> Result<String> {
        Ok(output_of(&mut self.command_at("localhost", port.port, words)?).await?)
    }

    pub fn command(&self, port: u16, words: &str) -> Result<Command> {
        self.command_at("127.0.0.1", port, words)
    }

    fn command_at(&self, host: &str, port: u16, words: &str) -> Result<Command> {
        let mut command = tool("etcdctl")?;
        command.current_dir(&self.folder).args(self.flags);
        command.arg(format!("--endpoints=https://{host}:{port}")).args(words.split(' '));
        Ok(command)
    }

    /// It has `ca.crt`, `tls.crt` and `tls.key`.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }
}

/// With etcd's defaults, so it syncs every write. It ends when it is dropped.
pub struct EtcdCluster {
    pub members: Vec<EtcdMember>,
    _folder: TempDir,
}

pub struct EtcdMember {
    pub address: SocketAddr,
    /// If it was started with credentials.
    pub secure_address: SocketAddr,
    pub process: Child,
}

/// What a member believes.
pub struct Standing {
    pub leads: bool,
    pub term: u64,
}

impl EtcdCluster {
    /// Returns once every member knows a leader.
    pub async fn start(size: usize) -> Result<Self> {
        Self::start_with(size, None).await
    }

    /// With credentials, its peers use TLS, and it has a second client port with mutual TLS.
    pub async fn start_with(size: usize, tls: Option<&Credentials>) -> Result<Self> {
        let (folder, addresses) = (scratch_folder()?, free_addresses(3 * size)?);
        let seats = addresses.as_chunks::<3>().0;
        let scheme = if tls.is_some() { "https" } else { "http" };
        let roster =
            seats.iter().enumerate().map(|(name, [peer, ..])| format!("{name}={scheme}://{peer}"));
        let roster = roster.collect::<Vec<_>>().join(",");
        for (name, contents) in tls.iter().flat_map(|it| it.files()) {
            fs::write(folder.path().join(name), contents)?;
        }
        let mut members = Vec::new();
        for (name, &[peer, address, secure_address]) in seats.iter().enumerate() {
            let (mut command, mut urls) = (tool("etcd")?, format!("http://{address}"));
            if tls.is_some() {
                urls += &format!(",https://{secure_address}");
                command.args([
                    "--cert-file=tls.crt",
                    "--key-file=tls.key",
                    "--trusted-ca-file=ca.crt",
                ]);
                command.args(["--client-cert-auth", "--peer-auto-tls"]);
            }
            let process = command
                .current_dir(&folder)
                .arg(format!("--name={name}"))
                .arg(format!("--listen-client-urls={urls}"))
                .arg(format!("--advertise-client-urls=http://{address}"))
                .arg(format!("--listen-peer-urls={scheme}://{peer}"))
                .arg(format!("--initial-advertise-peer-urls={scheme}://{peer}"))
                .arg(format!("--initial-cluster={roster}"))
                .stderr(File::create(folder.path().join(format!("{name}.log")))?)
                .spawn()?;
            members.push(EtcdMember { address, secure_address, process });
        }
        for member in &members {
            until("etcd to elect a leader", async || standing(member.address).await).await?;
        }
        Ok(Self { members, _folder: folder })
    }

    pub async fn stop(mut self) -> Result<()> {
        for member in &mut self.members {
            member.process.kill().await?;
        }
        Ok(())
    }
}

/// Under a CA of their own.
pub fn outside_credentials(name: &str) -> Result<Credentials> {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, format!("CA {}", fastrand::u64(..)));
    let (ca, key) =
        (CertifiedIssuer::self_signed(params, KeyPair::generate()?)?, KeyPair::generate()?);
    let certificate = CertificateParams::new([name.to_owned()])?.signed_by(&key, &ca)?.pem();
    Ok(Credentials { ca: ca.pem(), certificate, key: key.serialize_pem() })
}

pub async fn standing(member: SocketAddr) -> Result<Standing> {
    let mut command = tool("etcdctl")?;
    command.args(["endpoint", "status", "--write-out=json"]).arg(format!("--endpoints={member}"));
    let status = &serde_json::from_str::<Value>(&output_of(&mut command).await?)?[0]["Status"];
    ensure!(status["leader"].is_u64(), "{member} knows no leader");
    let term = status["raftTerm"].as_u64().context("etcd gave no term")?;
    Ok(Standing { leads: status["leader"] == status["header"]["member_id"], term })
}

/// Below the ports of `quorate run`, and those from which the system numbers outgoing connections.
pub fn free_addresses(count: usize) -> Result<Vec<SocketAddr>> {
    let candidates = (0..1000).map(|_| (Ipv4Addr::LOCALHOST, fastrand::u16(10_000..12_000)));
    let held: Vec<_> = candidates.filter_map(|it| TcpListener::bind(it).ok()).take(count).collect();
    ensure!(held.len() == count, "found too few free ports");
    Ok(held.iter().map(TcpListener::local_addr).collect::<Result<_, _>>()?)
}
