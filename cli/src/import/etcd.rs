//! Reading a running etcd.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use prost::Message;
use quorate_admin::tls::{self, Credentials};
use quorate_harness::client::{Client, ClientError};
use quorate_services::kv::pb;
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;

use crate::arguments::Import;

const DEADLINE: Duration = Duration::from_secs(60);
const DEFAULT_PORT: u16 = 2379;
/// etcd counts all the remaining keys for each page, so pages are as large as they can be.
const PAGE_BYTES: usize = 8 << 20;
const PAGE_KEYS_FIRST: i64 = 256;
const CALLS_AT_ONCE_MAX: usize = 64;
const UNIMPLEMENTED: &str = "12";
const FAILED_PRECONDITION: &str = "9";

pub struct Etcd {
    client: Client,
    /// Whoever logged in, with the password.
    pub login: Option<(String, String)>,
}

/// All but the keys themselves.
#[derive(PartialEq)]
pub struct Inventory {
    pub revision: i64,
    pub keys: i64,
    /// The seconds that each was granted.
    pub leases: BTreeMap<i64, i64>,
    pub roles: BTreeMap<String, Vec<pb::Permission>>,
    /// With their roles.
    pub users: BTreeMap<String, Vec<String>>,
    pub has_authentication: bool,
}

pub fn from_key(key: Bytes) -> pb::RangeRequest {
    pb::RangeRequest { key, range_end: Bytes::from_static(b"\0"), ..Default::default() }
}

impl Etcd {
    pub async fn connect(options: &Import) -> Result<Self> {
        let mut etcd = Self { client: timeout(DEADLINE, dial(options)).await??, login: None };
        let Some(user) = &options.user else { return Ok(etcd) };
        let (name, password) = user.split_once(':').context("--user takes NAME:PASSWORD")?;
        let login = pb::AuthenticateRequest { name: name.into(), password: password.into() };
        match etcd
            .call::<pb::AuthenticateResponse>("http://etcd/etcdserverpb.Auth/Authenticate", login)
            .await
        {
            Err(error) if has_code(&error, FAILED_PRECONDITION) => {}
            answer => {
                etcd.client.token = Some(answer?.token.parse()?);
                etcd.login = Some((name.into(), password.into()));
            }
        }
        Ok(etcd)
    }

    pub async fn inventory(&self) -> Result<Inventory> {
        let all = pb::RangeRequest { count_only: true, ..from_key(Bytes::from_static(b"\0")) };
        let counted: pb::RangeResponse =
            self.call("http://etcd/etcdserverpb.KV/Range", all).await?;
        let listed: pb::LeaseLeasesResponse =
            self.call("http://etcd/etcdserverpb.Lease/LeaseLeases", ()).await?;
        let lease = async |pb::LeaseId { id }| {
            let request = pb::LeaseTimeToLiveRequest { id, keys: false };
            let lease: pb::LeaseTimeToLiveResponse =
                self.call("http://etcd/etcdserverpb.Lease/LeaseTimeToLive", request).await?;
            anyhow::Ok((id, lease.granted_ttl))
        };
        let leases = stream::iter(listed.leases).map(lease).buffer_unordered(CALLS_AT_ONCE_MAX);
        let (mut roles, mut users) = (BTreeMap::new(), BTreeMap::new());
        for role in self
            .call::<pb::RolesResponse>("http://etcd/etcdserverpb.Auth/RoleList", ())
            .await?
            .roles
        {
            let request = pb::RoleName { role: role.clone() };
            let found: pb::RoleGetResponse =
                self.call("http://etcd/etcdserverpb.Auth/RoleGet", request).await?;
            roles.insert(role, found.perm);
        }
        for name in self
            .call::<pb::UserListResponse>("http://etcd/etcdserverpb.Auth/UserList", ())
            .await?
            .users
        {
            let request = pb::Name { name: name.clone() };
            let found: pb::RolesResponse =
                self.call("http://etcd/etcdserverpb.Auth/UserGet", request).await?;
            users.insert(name, found.roles);
        }
        let has_authentication = match self
            .call::<pb::AuthStatusResponse>("http://etcd/etcdserverpb.Auth/AuthStatus", ())
            .await
        {
            // Before 3.5 it cannot be asked. To lock a store that was open is the safer mistake.
            Err(error) if has_code(&error, UNIMPLEMENTED) => users.contains_key("root"),
            status => status?.enabled,
        };
        let revision = counted.header.context("its reply has no header")?.revision;
        Ok(Inventory {
            revision,
            keys: counted.count,
            leases: leases.try_collect().await?,
            roles,
            users,
            has_authentication,
        })
    }

    /// In order, as they were at `revision`.
    pub async fn each_page(
        &self,
        revision: i64,
        mut take: impl FnMut(&[pb::KeyValue]) -> Result<()>,
    ) -> Result<()> {
        let (mut key, mut limit) = (Bytes::from_static(b"\0"), PAGE_KEYS_FIRST);
        loop {
            let request = pb::RangeRequest { revision, limit, ..from_key(key.clone()) };
            let page: pb::RangeResponse =
                match self.call("http://etcd/etcdserverpb.KV/Range", request).await {
                    Err(error)
                        if limit > 1
                            && matches!(error.downcast_ref(), Some(ClientError::TooLong)) =>
                    {
                        limit = (limit / 8).max(1);
                        continue;
                    }
                    page => page?,
                };
            take(&page.kvs)?;
            let Some(last) = page.kvs.last().filter(|_| page.more) else { return Ok(()) };
            key = [&last.key[..], b"\0"].concat().into();
            limit = (limit * PAGE_BYTES as i64 / page.encoded_len() as i64).clamp(1, 8 * limit);
        }
    }

    async fn call<R: Message + Default>(
        &self,
        uri: &'static str,
        request: impl Message,
    ) -> Result<R> {
        let mut client = self.client.clone();
        Ok(timeout(DEADLINE, client.call(uri, request)).await.context("etcd did not answer")??)
    }
}

fn has_code(error: &anyhow::Error, wanted: &str) -> bool {
    matches!(error.downcast_ref(), Some(ClientError::Status { code, .. }) if code == wanted)
}

async fn dial(Import { from, cacert, cert, key, .. }: &Import) -> Result<Client> {
    let host = from.host().context("--from names no host")?.trim_matches(['[', ']']);
    let stream = TcpStream::connect((host, from.port_u16().unwrap_or(DEFAULT_PORT))).await?;
    stream.set_nodelay(true)?;
    let read = |path: &PathBuf| {
        fs::read_to_string(path).with_context(|| format!("reading {}", path.display()))
    };
    let ca = match (from.scheme_str(), cacert) {
        (None | Some("http"), None) => return Ok(Client::over(stream).await?),
        (None | Some("https"), Some(path)) => read(path)?,
        _ => bail!("--from takes an https URL with --cacert, or an http URL without"),
    };
    let mut config = match cert.as_ref().zip(key.as_ref()) {
        Some((cert, key)) => {
            Credentials { ca, certificate: read(cert)?, key: read(key)? }.client_config()?
        }
        None => rustls::ClientConfig::builder_with_provider(tls::provider())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(tls::roots(&ca)?)
            .with_no_client_auth(),
    };
    config.alpn_protocols = vec![b"h2".into()];
    let handshake =
        TlsConnector::from(Arc::new(config)).connect(host.to_owned().try_into()?, stream);
    Ok(Client::over(handshake.await?).await?)
}
