//! A cluster of etcd, or one of our stores, on loopback, syncing to the same disk.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result};
use nix::unistd::Pid;
use quorate_access::Target;
use quorate_admin::names::ANY_SERVER;
use quorate_e2e::bed::{Bed, LocalBed, STORE_KIND};
use quorate_e2e::bft;
use quorate_e2e::etcd::{self, EtcdCluster, Standing, outside_credentials};
use quorate_e2e::store::Store;
use serde_json::{Value, json};

use crate::Effort;
use crate::door::{Door, Manner};
use crate::table::Samples;

/// The unit of times in `/proc`, on every Linux.
const TICK: Duration = Duration::from_millis(10);

pub struct Contender {
    /// The leader is last.
    members: Vec<Member>,
    pub manner: Manner,
}

#[derive(Clone, Copy, Debug)]
pub enum Ours {
    MultiPaxos,
    RingBroadcast,
    PerKey,
    /// Four replicas and one gateway.
    Bft,
    /// Multi-Paxos with its default, mutual TLS. etcd then has TLS too, for peers and clients.
    Secure,
    /// Multi-Paxos with this many members, as etcd then has.
    Members(usize),
    /// Multi-Paxos with the memory for etcd's default quota, 2 GiB.
    Roomy,
}

impl Ours {
    pub fn resource(self) -> (&'static str, Value) {
        let (kind, mut spec) = match self {
            Self::MultiPaxos => (STORE_KIND, json!({})),
            Self::RingBroadcast => (STORE_KIND, json!({"protocol": "RingBroadcast"})),
            Self::PerKey => (STORE_KIND, json!({"protocol": "PerKey"})),
            Self::Bft => (bft::KIND, json!({"gateways": 1})),
            Self::Secure => return (STORE_KIND, json!({})),
            Self::Members(count) => (STORE_KIND, json!({"replicas": count})),
            Self::Roomy => (
                STORE_KIND,
                json!({"resources": {"limits": {"memory": "4296Mi"}}, "storage": {"size": "10Gi"}}),
            ),
        };
        spec["clientSecurity"] = "Plaintext".into();
        (kind, spec)
    }
}

struct Member {
    /// If it serves clients.
    address: Option<SocketAddr>,
    pid: u32,
    admin: Admin,
}

/// How to ask a member about itself.
enum Admin {
    Etcd(SocketAddr),
    Ours(Box<Target>, String),
}

/// What each round gave, for etcd and for Quorate.
pub struct Rounds<T>([Vec<T>; 2]);

impl<T> Rounds<T> {
    /// Every trial gets a new cluster and the machine to itself.
    pub async fn take(
        effort: Effort,
        ours: Ours,
        trial: impl AsyncFn(&Contender) -> Result<T>,
    ) -> Result<Self> {
        let etcd = async || on_etcd(ours, &trial).await.context("etcd");
        let quorate = async || on_quorate(ours, &trial).await.context("Quorate");
        Self::alternate(effort, etcd, quorate).await
    }

    /// The two take turns to go first.
    pub async fn alternate(
        effort: Effort,
        peer: impl AsyncFn() -> Result<T>,
        ours: impl AsyncFn() -> Result<T>,
    ) -> Result<Self> {
        let mut rounds = [Vec::new(), Vec::new()];
        for turn in 0..2 * effort.rounds {
            match turn % 4 {
                0 | 3 => rounds[0].push(peer().await?),
                _ => rounds[1].push(ours().await?),
            }
        }
        Ok(Self(rounds))
    }

    pub fn samples(&self, figure: impl Fn(&T) -> f64) -> [Samples; 2] {
        self.0.each_ref().map(|rounds| rounds.iter().map(&figure).collect())
    }
}

pub async fn on_etcd<T>(like: Ours, trial: &impl AsyncFn(&Contender) -> Result<T>) -> Result<T> {
    let size = if let Ours::Members(count) = like { count } else { 3 };
    let tls = matches!(like, Ours::Secure).then(|| outside_credentials(ANY_SERVER)).transpose()?;
    let cluster = EtcdCluster::start_with(size, tls.as_ref()).await?;
    let members = cluster.members.iter().map(|member| {
        let pid = member.process.id().context("etcd has ended")?;
        let address = Some(if tls.is_some() { member.secure_address } else { member.address });
        Ok(Member { address, pid, admin: Admin::Etcd(member.address) })
    });
    let manner = tls.as_ref().map_or(Ok(Manner::Grpc), Manner::with_tls)?;
    let outcome = trial(&Contender::of(members.collect::<Result<_>>()?, manner).await?).await;
    cluster.stop().await?;
    outcome
}

pub async fn on_quorate<T>(ours: Ours, trial: &impl AsyncFn(&Contender) -> Result<T>) -> Result<T> {
    let scenario = async |bed: &LocalBed| {
        let (kind, spec) = ours.resource();
        let (store, _) = Store::found_as(bed, kind, spec).await?;
        let addresses = store.addresses().await?;
        let members = store.target.members().await?.into_iter().map(|member| {
            let address = addresses.get(&member.name).copied();
            let admin = Admin::Ours(store.target.clone().into(), member.name);
            Some(Member { address, pid: member.pid?, admin })
        });
        let members = members.collect::<Option<_>>().context("a member is down")?;
        match ours {
            Ours::PerKey => trial(&Contender { members, manner: Manner::PlainHttp }).await,
            Ours::Secure => {
                let manner = Manner::with_tls(&store.target.client_credentials().await?)?;
                trial(&Contender::of(members, manner).await?).await
            }
            _ => trial(&Contender::of(members, Manner::Grpc).await?).await,
        }
    };
    LocalBed::open().await?.run(scenario).await
}

impl Member {
    async fn standing(&self) -> Result<Standing> {
        let (target, name) = match &self.admin {
            Admin::Etcd(address) => return etcd::standing(*address).await,
            Admin::Ours(target, name) => (target, name),
        };
        let report = target.report(name).await?;
        let term = report.replica().with_context(|| format!("{name} is {:?}", report.phase))?.term;
        Ok(Standing { leads: report.is_leader(), term })
    }

    fn proc(&self, file: &str) -> Result<String> {
        Ok(std::fs::read_to_string(format!("/proc/{}/{file}", self.pid))?)
    }
}

impl Contender {
    async fn of(mut members: Vec<Member>, manner: Manner) -> Result<Self> {
        for index in 0..members.len() {
            if members[index].standing().await?.leads {
                members.rotate_left(index + 1);
                return Ok(Self { members, manner });
            }
        }
        anyhow::bail!("nobody leads")
    }

    /// Of those that serve clients: the followers and then the leader, or the gateway.
    pub fn addresses(&self) -> Vec<SocketAddr> {
        self.members.iter().filter_map(|member| member.address).collect()
    }

    /// In the same order.
    pub fn doors(&self) -> Vec<Door> {
        self.addresses().into_iter().map(|address| Door(address, self.manner.clone())).collect()
    }

    /// Or the gateway's.
    pub fn leaders_door(&self) -> Vec<Door> {
        self.doors().into_iter().rev().take(1).collect()
    }

    pub fn addresses_but_the_leaders(&self) -> Vec<SocketAddr> {
        self.members[..self.members.len() - 1].iter().filter_map(|it| it.address).collect()
    }

    pub fn leader_pid(&self) -> Pid {
        Pid::from_raw(self.members[self.members.len() - 1].pid.cast_signed())
    }

    /// As a follower knows it.
    pub async fn term(&self) -> Result<u64> {
        Ok(self.members[0].standing().await?.term)
    }

    /// Summed over the members.
    pub fn cpu_time(&self) -> Result<Duration> {
        self.members.iter().map(|member| cpu_time(&member.proc("stat")?)).sum()
    }

    /// Of the largest member.
    pub fn resident_mebibytes(&self) -> Result<f64> {
        let sizes = self.members.iter().map(|member| mebibytes(member.pid, "Rss:"));
        Ok(sizes.collect::<Result<Samples>>()?.max())
    }
}

/// One line of `/proc/PID/smaps_rollup`.
pub fn mebibytes(pid: u32, field: &str) -> Result<f64> {
    let totals = std::fs::read_to_string(format!("/proc/{pid}/smaps_rollup"))?;
    let line = totals.lines().find_map(|line| line.strip_prefix(field)).context("no such line")?;
    Ok(line.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
}

/// User and system time, from the contents of `/proc/PID/stat`.
pub fn cpu_time(stat: &str) -> Result<Duration> {
    let (_, after_name) = stat.rsplit_once(')').context("unreadable process statistics")?;
    let ticks = after_name.split_whitespace().skip(11).take(2).map(str::parse::<u32>);
    Ok(TICK * ticks.sum::<Result<u32, _>>()?)
}
