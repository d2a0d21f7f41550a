//! One resource, wherever it runs.

use std::collections::BTreeMap;
use std::fs;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use kube::Client;
use quorate_admin::tls::{Credentials, TlsError};
use quorate_admin::{AdminClient, Duty, Order, Report};
use quorate_crds::{ClientApi, ClientSecurity, Placement, Ports, Role, Status, names};
use rustls::pki_types::ServerName;
use serde::Deserialize;
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use crate::cluster::Cluster;
use crate::error::within;
use crate::kinds::{self, Shape};
use crate::{AccessError, LocalMember, ResourceFolder, RunFolder};

/// For each of connecting, a handshake and an admin call.
const MEMBER_DEADLINE: Duration = Duration::from_secs(5);

pub trait Stream: AsyncRead + AsyncWrite + Unpin + Send + 'static {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send + 'static> Stream for T {}

#[derive(Clone)]
pub struct Target {
    name: String,
    shape: Shape,
    site: Site,
}

#[derive(Clone)]
enum Site {
    Cluster(Cluster),
    Local(ResourceFolder),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    pub name: String,
    /// On Kubernetes, where it is not the member's own name.
    pub pod: Option<String>,
    pub role: String,
    pub duty: Option<Duty>,
    /// According to the stored status, which may be behind.
    pub leader: bool,
    /// Its client URL, if it serves clients. On Kubernetes it works only from inside the cluster.
    pub endpoint: Option<String>,
    /// In a local run, while it has a process.
    pub pid: Option<u32>,
    /// In a local run.
    pub data_dir: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Port {
    Client,
    Probe,
    Admin,
}

impl Port {
    fn among(self, ports: Ports) -> u16 {
        match self {
            Self::Client => ports.client,
            Self::Probe => ports.probe,
            Self::Admin => ports.admin,
        }
    }
}

/// What the caller will speak on a client stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Alpn {
    Http1,
    Http2,
}

impl Target {
    /// Looks in the client's default namespace.
    pub async fn on_cluster(client: Client, name: &str) -> Result<Self, AccessError> {
        let cluster = Cluster(client);
        for api in kinds::apis() {
            match cluster.resource(&api, name).await {
                Ok(resource) => {
                    let shape =
                        kinds::shape(&resource).ok_or_else(|| cluster.no_resource(name))??;
                    return Ok(Self { name: name.into(), shape, site: Site::Cluster(cluster) });
                }
                Err(AccessError::NoResource { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        Err(cluster.no_resource(name))
    }

    pub fn local(run: RunFolder, name: &str) -> Result<Self, AccessError> {
        let folder = run.resource(name);
        let shape = folder.read_published()?.and_then(|it| kinds::shape(&it.resource));
        let shape = shape.ok_or_else(|| folder.no_resource())??;
        Ok(Self { name: name.into(), shape, site: Site::Local(folder) })
    }

    pub fn kind(&self) -> &str {
        &self.shape.api.kind
    }

    /// Of its kind.
    pub fn short_name(&self) -> &'static str {
        self.shape.short_name
    }

    pub fn client_api(&self) -> ClientApi {
        self.shape.client_api
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// On Kubernetes, a client whose default namespace is the resource's.
    pub fn kube_client(&self) -> Option<&Client> {
        match &self.site {
            Site::Cluster(cluster) => Some(&cluster.0),
            Site::Local(_) => None,
        }
    }

    /// With its status. A local run that has ended gives [`AccessError::NotRunning`].
    pub async fn resource(&self) -> Result<Value, AccessError> {
        match &self.site {
            Site::Cluster(cluster) => cluster.resource(&self.shape.api, &self.name).await,
            Site::Local(folder) => Ok(folder.read_current()?.resource),
        }
    }

    /// Empty until the manager has first looked at the resource.
    pub async fn status(&self) -> Result<Status, AccessError> {
        field(&self.resource().await?["status"])
    }

    pub async fn members(&self) -> Result<Vec<Member>, AccessError> {
        Ok(self.overview().await?.1)
    }

    /// The resource and its members, as of one moment.
    pub async fn overview(&self) -> Result<(Value, Vec<Member>), AccessError> {
        let (resource, mut members) = match &self.site {
            Site::Cluster(cluster) => {
                let resource = self.resource().await?;
                let listed = field::<Status>(&resource["status"])?.members.into_iter().map(|it| {
                    let has_own_name = self.role_of(&it.name).placement == Placement::Replicas;
                    let host = cluster.host(&self.name, has_own_name.then_some(&it.name));
                    let address = (&*host, self.shape.client_api.port());
                    Ok(Member {
                        pod: it.pod,
                        ..self.describe(&resource, it.name, it.role, address)?
                    })
                });
                let members = listed.collect::<Result<Vec<_>, AccessError>>()?;
                (resource, members)
            }
            Site::Local(folder) => {
                let published = folder.read_current()?;
                let listed = published.members.into_iter().map(|it| {
                    let data_dir = Some(folder.run.data(&it.name));
                    let address = ("127.0.0.1", it.ports.client);
                    let member = self.describe(&published.resource, it.name, it.role, address)?;
                    Ok(Member { pid: it.pid, data_dir, ..member })
                });
                let members = listed.collect::<Result<_, AccessError>>()?;
                (published.resource, members)
            }
        };
        let status: Status = field(&resource["status"])?;
        for member in &mut members {
            member.leader = status.members.iter().any(|it| it.leader && it.name == member.name);
        }
        Ok((resource, members))
    }

    /// By its own name, or its pod's.
    pub async fn member(&self, name: &str) -> Result<Member, AccessError> {
        let members = self.members().await?;
        let found =
            members.iter().find(|it| it.name == name || it.pod.as_deref() == Some(name)).cloned();
        found.ok_or_else(|| self.no_member(name, members.iter().map(|member| &member.name)))
    }

    /// A raw stream: a port-forward, or a loopback connection.
    pub async fn dial(&self, member: &str, port: Port) -> Result<Box<dyn Stream>, AccessError> {
        match &self.site {
            Site::Cluster(cluster) => {
                let port = port.among(self.shape.ports);
                let pod = match self.role_of(member).placement {
                    Placement::Replicas => None,
                    Placement::EveryNode => self.member(member).await?.pod,
                };
                Ok(Box::new(cluster.forward(pod.as_deref().unwrap_or(member), port).await?))
            }
            Site::Local(folder) => {
                let members = folder.read_current()?.members;
                let found = members.iter().find(|each| each.name == member);
                let LocalMember { ports, .. } = found
                    .ok_or_else(|| self.no_member(member, members.iter().map(|it| &it.name)))?;
                let port = port.among(*ports);
                let stream = connecting(member, async {
                    let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
                    stream.set_nodelay(true).map(|()| stream)
                });
                Ok(Box::new(stream.await?))
            }
        }
    }

    pub async fn client_security(&self) -> Result<ClientSecurity, AccessError> {
        security_of(&self.resource().await?)
    }

    pub async fn client_credentials(&self) -> Result<Credentials, AccessError> {
        let entries = match &self.site {
            Site::Cluster(cluster) => cluster.secret(&names::client_secret(&self.name)).await?,
            Site::Local(folder) => read_entries(&folder.client_credentials())?,
        };
        credentials(&entries)
    }

    /// A stream to a member's client port, under TLS unless the spec says `Plaintext`.
    pub async fn connect(&self, member: &str, alpn: Alpn) -> Result<Box<dyn Stream>, AccessError> {
        if self.client_security().await? == ClientSecurity::Plaintext {
            return self.dial(member, Port::Client).await;
        }
        let mut config = self.client_credentials().await?.client_config()?;
        config.alpn_protocols = vec![if alpn == Alpn::Http2 { "h2" } else { "http/1.1" }.into()];
        let server = ServerName::try_from("localhost").map_err(TlsError::from)?;
        let stream = self.dial(member, Port::Client).await?;
        let handshake = TlsConnector::from(Arc::new(config)).connect(server, stream);
        Ok(Box::new(connecting(member, handshake).await?))
    }

    pub async fn admin(&self, member: &str) -> Result<AdminClient, AccessError> {
        let entries = match &self.site {
            Site::Cluster(cluster) => cluster.secret(&names::admin_secret(&self.name)).await?,
            Site::Local(folder) => read_entries(&folder.admin_credentials())?,
        };
        let cluster_id = entries.get(names::CLUSTER_ID_KEY);
        let cluster_id = cluster_id.ok_or(TlsError::Missing(names::CLUSTER_ID_KEY))?;
        let seat =
            quorate_admin::names::seat(cluster_id, self.role_of(member).token_holder(member));
        let administrator = credentials(&entries)?;
        let stream = self.dial(member, Port::Admin).await?;
        let handshake = async { Ok(AdminClient::connect(stream, &administrator, seat).await?) };
        within(MEMBER_DEADLINE, member, handshake).await
    }

    pub async fn report(&self, member: &str) -> Result<Report, AccessError> {
        let mut admin = self.admin(member).await?;
        within(MEMBER_DEADLINE, member, async { Ok(admin.report().await?) }).await
    }

    pub async fn order(&self, member: &str, order: &Order) -> Result<(), AccessError> {
        let mut admin = self.admin(member).await?;
        within(MEMBER_DEADLINE, member, async { Ok(admin.order(order).await?) }).await
    }

    fn role_of(&self, member: &str) -> Role {
        Role::of(&self.shape.roles, &self.name, member)
    }

    fn describe(
        &self,
        resource: &Value,
        name: String,
        role: String,
        (host, port): (&str, u16),
    ) -> Result<Member, AccessError> {
        let scheme = security_of(resource)?.scheme();
        let endpoint =
            (role == self.shape.client_role).then(|| format!("{scheme}://{host}:{port}"));
        Ok(Member {
            duty: self.role_of(&name).duty,
            name,
            pod: None,
            role,
            leader: false,
            endpoint,
            pid: None,
            data_dir: None,
        })
    }

    fn no_member<'a>(&self, member: &str, known: impl Iterator<Item = &'a String>) -> AccessError {
        let known = known.cloned().reduce(|all, next| format!("{all}, {next}"));
        let known = known.unwrap_or("none yet".into());
        AccessError::NoMember { name: self.name.clone(), member: member.into(), known }
    }
}

/// An absent field is its default.
fn field<'a, T: Deserialize<'a> + Default>(value: &'a Value) -> Result<T, AccessError> {
    Option::deserialize(value).map(Option::unwrap_or_default).map_err(AccessError::Malformed)
}

fn security_of(resource: &Value) -> Result<ClientSecurity, AccessError> {
    field(&resource["spec"]["clientSecurity"])
}

fn credentials(entries: &BTreeMap<String, String>) -> Result<Credentials, AccessError> {
    Ok(Credentials::from_files(|name| entries.get(name).cloned())?)
}

/// Reads a folder as if it were a Secret.
fn read_entries(folder: &Path) -> Result<BTreeMap<String, String>, AccessError> {
    let listing = fs::read_dir(folder);
    let listing = listing.map_err(|cause| AccessError::File { path: folder.into(), cause })?;
    let read = |entry: fs::DirEntry| {
        Some((entry.file_name().into_string().ok()?, fs::read_to_string(entry.path()).ok()?))
    };
    Ok(listing.flatten().filter_map(read).collect())
}

async fn connecting<T>(
    member: &str,
    attempt: impl Future<Output = std::io::Result<T>>,
) -> Result<T, AccessError> {
    let failed = |cause| AccessError::Connect { member: member.into(), cause };
    within(MEMBER_DEADLINE, member, async { attempt.await.map_err(failed) }).await
}
