//! Opening a connection. Each end checks the other's cluster, name and incarnation against its
//! certificate; an address proves nothing.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use quorate_admin::{Duty, names};
use quorate_protocols::{Incarnation, Member, Slot};
use quorate_replica::Partner;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::Linked;
use crate::certificates::require_name;

const WIRE_VERSION: u16 = 1;
const DEADLINE: Duration = Duration::from_secs(3);

pub type Stream = tokio_rustls::TlsStream<TcpStream>;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Purpose {
    Link,
    Snapshot,
    DigestAt(Slot),
}

/// Whom to dial.
pub struct Seat {
    pub name: String,
    pub address: String,
    /// `None` is whichever has the seat.
    pub incarnation: Option<Incarnation>,
}

/// The other end of a connection.
#[derive(Serialize, Deserialize)]
pub struct Guest {
    pub name: String,
    pub incarnation: Incarnation,
    pub membership_version: u64,
    /// If it has another role. That is the operator's word, not its own.
    #[serde(skip)]
    pub partner: Option<Arc<Partner>>,
}

impl From<&Member> for Seat {
    fn from(Member { name, address, incarnation, .. }: &Member) -> Self {
        Self { name: name.clone(), address: address.clone(), incarnation: Some(*incarnation) }
    }
}

impl Guest {
    fn verified(mut self, node: &impl Linked, connection: &rustls::CommonState) -> Result<Self> {
        let Self { name, incarnation, .. } = &self;
        require_name(connection, names::member(&node.options().cluster, name, *incarnation))?;
        let [mine, theirs] =
            [&node.options().name, name].map(|name| node.certifier().duty_of(name));
        if theirs != mine {
            let duty =
                theirs.with_context(|| format!("{name} has no seat that this member knows of"))?;
            self.partner =
                Some(Arc::new(Partner { name: name.clone(), duty, incarnation: *incarnation }));
        }
        Ok(self)
    }
}

/// Looks the address up afresh each time.
pub async fn dial(
    node: &impl Linked,
    peer: &Seat,
    membership_version: u64,
    purpose: Purpose,
) -> Result<(Guest, Stream)> {
    let certificates = node.certifier().current().context("this member is not certified yet")?;
    let expected = names::any_incarnation(&node.options().cluster, &peer.name).try_into()?;
    let me = Guest {
        name: node.options().name.clone(),
        incarnation: node.me(),
        membership_version,
        partner: None,
    };
    let connecting = async {
        let stream = TcpStream::connect(&peer.address).await?;
        stream.set_nodelay(true)?;
        let mut stream: Stream =
            certificates.peer_connector.connect(expected, stream).await?.into();
        write_small(&mut stream, &WIRE_VERSION).await?;
        write_small(&mut stream, &(me, purpose)).await?;
        let version: u16 = read_small(&mut stream).await.context("it refused the connection")?;
        ensure!(version == WIRE_VERSION, "it speaks wire version {version}");
        let incarnation = read_small(&mut stream).await?;
        ensure!(
            peer.incarnation.is_none_or(|it| it == incarnation),
            "incarnation {incarnation} has the seat"
        );
        let guest =
            Guest { name: peer.name.clone(), incarnation, membership_version: 0, partner: None };
        Ok((guest.verified(node, stream.get_ref().1)?, stream))
    };
    timeout(DEADLINE, connecting).await?
}

pub async fn accept(node: &impl Linked, stream: TcpStream) -> Result<(Guest, Purpose, Stream)> {
    node.membership_version().context("this member is not running")?;
    let certificates = node.certifier().current().context("this member is not certified yet")?;
    let accepting = async {
        let mut stream: Stream = certificates.peer_acceptor.accept(stream).await?.into();
        let version: u16 = read_small(&mut stream).await?;
        ensure!(version == WIRE_VERSION, "it speaks wire version {version}");
        let (guest, purpose): (Guest, Purpose) = read_small(&mut stream).await?;
        let guest = guest.verified(node, stream.get_ref().1)?;
        let Guest { name, incarnation, partner, .. } = &guest;
        ensure!(node.welcomes(&guest), "{name} ({incarnation}) has been revoked");
        if !matches!(purpose, Purpose::Link) {
            let may_copy = partner
                .as_ref()
                .is_none_or(|it| matches!(it.duty, Duty::Gateway | Duty::Sequencer));
            ensure!(
                may_copy,
                "state is only for gateways, sequencers and members of the same role"
            );
            ensure!(node.faults().delay_to(name).is_some(), "a fault drops the connection");
        }
        write_small(&mut stream, &WIRE_VERSION).await?;
        write_small(&mut stream, &node.me()).await?;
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
