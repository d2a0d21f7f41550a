//! Opening a connection. Each end checks the other's cluster, name and incarnation against its
//! certificate; an address proves nothing.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use quorate_admin::names;
use quorate_protocols::{Incarnation, Member, Membership, Slot};
use quorate_services::StateMachine;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::certificates::require_client_name;
use crate::replicated::node::Node;

const WIRE_VERSION: u16 = 1;
const DEADLINE: Duration = Duration::from_secs(3);

pub type Stream = tokio_rustls::TlsStream<TcpStream>;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Purpose {
    Link,
    Snapshot,
    DigestAt(Slot),
}

#[derive(Serialize, Deserialize)]
pub struct Guest {
    pub name: String,
    pub incarnation: Incarnation,
    membership_version: u64,
}

impl Guest {
    /// One who knows a later membership may have joined while this member was away. Anyone else
    /// who is not in the membership has been revoked.
    pub fn is_welcome(&self, membership: &Membership) -> bool {
        membership.get(self.incarnation).is_some() || self.membership_version > membership.version
    }
}

impl From<&Member> for Guest {
    fn from(member: &Member) -> Self {
        Self { name: member.name.clone(), incarnation: member.incarnation, membership_version: 0 }
    }
}

/// Looks the address up afresh each time.
pub async fn dial<S: StateMachine>(
    node: &Node<S>,
    peer: &Member,
    membership_version: u64,
    purpose: Purpose,
) -> Result<Stream> {
    let certificates = node.certifier.current().context("this member is not certified yet")?;
    let expected = names::member(&node.owner.cluster, &peer.name, peer.incarnation).try_into()?;
    let me = Guest { name: node.owner.name.clone(), incarnation: node.me(), membership_version };
    let connecting = async {
        let stream = TcpStream::connect(&peer.address).await?;
        stream.set_nodelay(true)?;
        let mut stream = certificates.peer_connector.connect(expected, stream).await?.into();
        write_small(&mut stream, &WIRE_VERSION).await?;
        write_small(&mut stream, &(me, purpose)).await?;
        let version: u16 = read_small(&mut stream).await.context("it refused the connection")?;
        ensure!(version == WIRE_VERSION, "it speaks wire version {version}");
        Ok(stream)
    };
    timeout(DEADLINE, connecting).await?
}

pub async fn accept<S: StateMachine>(
    node: &Node<S>,
    stream: TcpStream,
) -> Result<(Guest, Purpose, Stream)> {
    let view = node.view().context("this member is not running")?;
    let certificates = node.certifier.current().context("this member is not certified yet")?;
    let accepting = async {
        let mut stream = certificates.peer_acceptor.accept(stream).await?;
        let version: u16 = read_small(&mut stream).await?;
        ensure!(version == WIRE_VERSION, "it speaks wire version {version}");
        let (guest, purpose): (Guest, Purpose) = read_small(&mut stream).await?;
        let Guest { name, incarnation, .. } = &guest;
        require_client_name(&stream, names::member(&node.owner.cluster, name, *incarnation))?;
        ensure!(guest.is_welcome(&view.membership), "{name} ({incarnation}) has been revoked");
        let is_link = matches!(purpose, Purpose::Link);
        ensure!(is_link || node.faults.delay_to(name).is_some(), "a fault drops the connection");
        let mut stream = stream.into();
        write_small(&mut stream, &WIRE_VERSION).await?;
        Ok((guest, purpose, stream))
    };
    timeout(DEADLINE, accepting).await?
}

pub async fn write_small(stream: &mut Stream, value: &(impl Serialize + Sync)) -> Result<()> {
    let body = postcard::to_stdvec(value)?;
    stream.write_all(&[&u16::try_from(body.len())?.to_be_bytes()[..], &body].concat()).await?;
    Ok(stream.flush().await?)
}

pub async fn read_small<T: DeserializeOwned>(
    stream: &mut (impl AsyncReadExt + Unpin),
) -> Result<T> {
    let mut body = vec![0; stream.read_u16().await?.into()];
    stream.read_exact(&mut body).await?;
    Ok(postcard::from_bytes(&body)?)
}
