//! One resource, wherever it runs.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use kube::Client;
use quorate_admin::tls::{Credentials, TlsError};
use quorate_admin::{AdminClient, Duty, Order, Report};
use quorate_crds::{ClientApi, ClientSecurity, Placement, Ports, Role, Status, names};
use rustls::pki_types::ServerName;
use serde::Deserialize;
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use crate::cluster::Cluster;
use crate::error::within;
use crate::kinds::{self, Shape};
use crate::{AccessError, Event, ResourceFolder, RunFolder, read_entries};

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
        let cluster = Cluster::new(client);
        for api in kinds::apis() {
            match cluster.resource(&api, name).await {
                Ok(resource) => return Self::of(cluster, name, &resource),
                Err(AccessError::NoResource { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        Err(cluster.no_resource(name))
    }

    pub(crate) fn of(cluster: Cluster, name: &str, resource: &Value) -> Result<Self, AccessError> {
        let shape = kinds::shape(resource).ok_or_else(|| cluster.no_resource(name))??;
        Ok(Self { name: name.into(), shape, site: Site::Cluster(cluster) })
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

    pub fn namespace(&self) -> Option<&str> {
        self.kubernetes().map(|(_, namespace)| namespace)
    }

    /// With the resource's namespace.
    pub fn kubernetes(&self) -> Option<(&Client, &str)> {
        match &self.site {
            Site::Cluster(cluster) => Some((&cluster.client, &cluster.namespace)),
            Site::Local(_) => None,
        }
    }

    /// Oldest first. Kubernetes keeps them for an hour, as a rule.
    pub async fn events(&self) -> Result<Vec<Event>, AccessError> {
        let mut events = match &self.site {
            Site::Cluster(cluster) => cluster.events(&self.shape.api, &self.name).await?,
            Site::Local(folder) => folder.read_events()?,
        };
        events.sort();
        Ok(events)
    }

    /// With its status. A local run that has ended gives [`AccessError::NotRunning`].
    pub async fn resource(&self) -> Result<Value, AccessError> {
        match &self.site {
            Site::Cluster(cluster) => cluster.resource(&self.shape.api, &self.name).await,
            Site::Local(folder) => Ok(folder.read_current()?.resource),
        }
    }

    pub async fn status(&self) -> Result<Status, AccessError> {
        status_of(&self.resource().await?)
    }

    pub async fn members(&self) -> Result<Vec<Member>, AccessError> {
        Ok(self.overview().await?.1)
    }

    /// The resource and its members, as of one moment.
    pub async fn overview(&self) -> Result<(Value, Vec<Member>), AccessError> {
        let (resource, mut members) = match &self.site {
            Site::Cluster(cluster) => {
                let resource = self.resource().await?;
                let listed = self.seats(status_of(&resource)?).into_iter().map(|(name, pod)| {
                    let role = self.role_of(&name);
                    let has_own_name = role.placement == Placement::Replicas;
                    let host = cluster.host(&self.name, has_own_name.then_some(&name));
                    let address = format!("{host}:{}", self.shape.client_api.port());
                    Ok(Member { pod, ..self.describe(&resource, name, role.name.into(), address)? })
                });
                let members = listed.collect::<Result<Vec<_>, AccessError>>()?;
                (resource, members)
            }
            Site::Local(folder) => {
                let published = folder.read_current()?;
                let listed = published.members.into_iter().map(|it| {
                    let data_dir = Some(folder.run.data(&it.name));
                    let address = it.address(it.ports.client).to_string();
                    let member = self.describe(&published.resource, it.name, it.role, address)?;
                    Ok(Member { pid: it.pid, data_dir, ..member })
                });
                let members = listed.collect::<Result<_, AccessError>>()?;
                (published.resource, members)
            }
        };
        let status = status_of(&resource)?;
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
                let found = found
                    .ok_or_else(|| self.no_member(member, members.iter().map(|it| &it.name)))?;
                let address = found.address(port.among(found.ports));
                let stream = connecting(member, async {
                    let stream = TcpStream::connect(address).await?;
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
        let server =
            ServerName::try_from(quorate_admin::names::ANY_SERVER).map_err(TlsError::from)?;
        let stream = self.dial(member, Port::Client).await?;
        let handshake = TlsConnector::from(Arc::new(config)).connect(server, stream);
        Ok(Box::new(connecting(member, handshake).await?))
    }

    /// With the cluster's id.
    pub async fn administrator(&self) -> Result<(Credentials, String), AccessError> {
        let entries = match &self.site {
            Site::Cluster(cluster) => cluster.secret(&names::admin_secret(&self.name)).await?,
            Site::Local(folder) => read_entries(&folder.admin_credentials())?,
        };
        let cluster_id = entries.get(names::CLUSTER_ID_KEY).cloned();
        Ok((credentials(&entries)?, cluster_id.ok_or(TlsError::Missing(names::CLUSTER_ID_KEY))?))
    }

    /// Asks something of the manager, or with `None` withdraws the request.
    pub async fn annotate(&self, key: &str, value: Option<&str>) -> Result<(), AccessError> {
        match &self.site {
            Site::Cluster(cluster) => {
                cluster.annotate(&self.shape.api, &self.name, key, value).await
            }
            Site::Local(folder) => folder.annotate(key, value),
        }
    }

    pub async fn admin(&self, member: &str) -> Result<AdminClient, AccessError> {
        let (administrator, cluster_id) = self.administrator().await?;
        let seat =
            quorate_admin::names::seat(&cluster_id, self.role_of(member).token_holder(member));
        let stream = self.dial(member, Port::Admin).await?;
        let handshake = async { Ok(AdminClient::connect(stream, &administrator, seat).await?) };
        within(MEMBER_DEADLINE, member, handshake).await
    }

    pub async fn report(&self, member: &str) -> Result<Report, AccessError> {
        let mut admin = self.admin(member).await?;
        within(MEMBER_DEADLINE, member, async { Ok(admin.report().await?) }).await
    }

    /// By its readiness probe.
    pub async fn is_ready(&self, member: &str) -> bool {
        let probing = async {
            let (mut stream, mut status) = (self.dial(member, Port::Probe).await.ok()?, [0; 12]);
            stream.write_all(b"GET /readyz HTTP/1.0\r\n\r\n").await.ok()?;
            stream.read_exact(&mut status).await.ok().filter(|_| status.ends_with(b" 200"))
        };
        matches!(tokio::time::timeout(MEMBER_DEADLINE, probing).await, Ok(Some(_)))
    }

    pub async fn order(&self, member: &str, order: &Order) -> Result<(), AccessError> {
        self.orders(member, std::slice::from_ref(order)).await
    }

    /// One after another, on one connection.
    pub async fn orders(&self, member: &str, orders: &[Order]) -> Result<(), AccessError> {
        let mut admin = None;
        for order in orders {
            let admin = match &mut admin {
                Some(admin) => admin,
                None => admin.insert(self.admin(member).await?),
            };
            within(MEMBER_DEADLINE, member, async { Ok(admin.order(order).await?) }).await?;
        }
        Ok(())
    }

    /// Each with its pod, where that has another name. An operator that is in trouble lists none,
    /// and the spec then stands in.
    fn seats(&self, status: Status) -> Vec<(String, Option<String>)> {
        let is_in_trouble =
            status.condition(Status::AVAILABLE).is_some_and(|it| it.status == "Unknown");
        if !is_in_trouble {
            return status.members.into_iter().map(|it| (it.name, it.pod)).collect();
        }
        let roles = self.shape.roles.iter().filter(|role| role.placement == Placement::Replicas);
        let pods = |role: &Role| {
            Vec::from_iter((0..role.replicas).map(|n| (names::pod(&self.name, role.name, n), None)))
        };
        roles.flat_map(pods).collect()
    }

    pub fn role_of(&self, member: &str) -> Role {
        Role::of(&self.shape.roles, &self.name, member)
    }

    fn describe(
        &self,
        resource: &Value,
        name: String,
        role: String,
        address: String,
    ) -> Result<Member, AccessError> {
        let scheme = security_of(resource)?.scheme();
        let endpoint = (role == self.shape.client_role).then(|| format!("{scheme}://{address}"));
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

/// Empty until the manager has first looked at the resource.
pub fn status_of(resource: &Value) -> Result<Status, AccessError> {
    field(&resource["status"])
}

fn security_of(resource: &Value) -> Result<ClientSecurity, AccessError> {
    field(&resource["spec"]["clientSecurity"])
}

fn credentials(entries: &BTreeMap<String, String>) -> Result<Credentials, AccessError> {
    Ok(Credentials::from_files(|name| entries.get(name).cloned())?)
}

async fn connecting<T>(
    member: &str,
    attempt: impl Future<Output = std::io::Result<T>>,
) -> Result<T, AccessError> {
    let failed = |cause| AccessError::Connect { member: member.into(), cause };
    within(MEMBER_DEADLINE, member, async { attempt.await.map_err(failed) }).await
}
