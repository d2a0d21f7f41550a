//! etcd's v3 API: every method, with its gRPC name and its paths in the JSON gateway.

mod auth;
mod cluster;
mod concurrency;
mod kv;
mod lease;
mod maintenance;
mod probes;
mod snapshot;
mod status;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use futures::future::BoxFuture;
use http::{Request, Response};
use hyper::body::Incoming;
use prometheus::{IntCounter, IntCounterVec, register_int_counter_vec};
use tonic::{Code, Status};

pub(crate) use self::probes::{is_probe, probe};
use crate::body::Body;
use crate::session::{Link, Session};
use crate::wire::{Answer, Call, Wire, gateway_path};
use crate::{KvBackend, watch};

/// Clients turn features on by this. kube-apiserver wants at least 3.5.13, and Patroni no suffix.
const ETCD_VERSION: &str = "3.5.16";
const ETCD_CLUSTER_VERSION: &str = "3.5.0";

/// Under etcd's name, for dashboards that are made for it.
static HANDLED: LazyLock<IntCounterVec> = LazyLock::new(|| {
    let (help, labels) =
        ("Calls answered, and streams opened", ["grpc_code", "grpc_method", "grpc_service"]);
    register_int_counter_vec!("grpc_server_handled_total", help, &labels)
        .expect("it is registered once")
});

/// By gRPC path, which starts with a slash, and by gateway path, which does not.
pub(crate) struct Methods<B>(HashMap<&'static str, Arc<Method<B>>>);

struct Method<B> {
    service: &'static str,
    name: &'static str,
    run: fn(Call<B>) -> BoxFuture<'static, Answer>,
    successes: IntCounter,
}

macro_rules! methods {
    ($($service:literal { $($name:literal $($path:literal)*: $shape:ident($handler:path),)+ })+) => {
        let mut all = HashMap::new();
        $($(
            let method = Arc::new(Method::<B> {
                service: $service,
                name: $name,
                run: |call| Box::pin(call.$shape($handler)),
                successes: HANDLED.with_label_values(&["OK", $name, $service]),
            });
            all.extend([concat!("/", $service, "/", $name), $($path),*].map(|it| (it, method.clone())));
        )+)+
        Self(all)
    };
}

impl<B: KvBackend> Methods<B> {
    pub fn new() -> Self {
        methods! {
            "etcdserverpb.KV" {
                "Range" "kv/range": bulky(kv::range),
                "Put" "kv/put": unary(kv::put),
                "DeleteRange" "kv/deleterange": unary(kv::delete_range),
                "Txn" "kv/txn": bulky(kv::txn),
                "Compact" "kv/compaction": unary(kv::compact),
            }
            "etcdserverpb.Watch" {
                "Watch" "watch": duplex(watch::watch),
            }
            "etcdserverpb.Lease" {
                "LeaseGrant" "lease/grant": unary(lease::grant),
                "LeaseRevoke" "lease/revoke" "kv/lease/revoke": unary(lease::revoke),
                "LeaseKeepAlive" "lease/keepalive": duplex(lease::keep_alive),
                "LeaseTimeToLive" "lease/timetolive" "kv/lease/timetolive": unary(lease::time_to_live),
                "LeaseLeases" "lease/leases" "kv/lease/leases": unary(lease::list),
            }
            "v3lockpb.Lock" {
                "Lock" "lock/lock": unary(concurrency::lock),
                "Unlock" "lock/unlock": unary(concurrency::unlock),
            }
            "v3electionpb.Election" {
                "Campaign" "election/campaign": unary(concurrency::campaign),
                "Proclaim" "election/proclaim": unary(concurrency::proclaim),
                "Leader" "election/leader": unary(concurrency::leader),
                "Observe" "election/observe": download(concurrency::observe),
                "Resign" "election/resign": unary(concurrency::resign),
            }
            "etcdserverpb.Cluster" {
                "MemberList" "cluster/member/list": unary(cluster::members),
                "MemberAdd" "cluster/member/add": unary(cluster::refuse_change),
                "MemberRemove" "cluster/member/remove": unary(cluster::refuse_change),
                "MemberUpdate" "cluster/member/update": unary(cluster::refuse_change),
                "MemberPromote" "cluster/member/promote": unary(cluster::refuse_change),
            }
            "etcdserverpb.Maintenance" {
                "Status" "maintenance/status": unary(cluster::status),
                "MoveLeader" "maintenance/transfer-leadership": unary(cluster::move_leader),
                "Alarm" "maintenance/alarm": unary(maintenance::alarm),
                "Defragment" "maintenance/defragment": unary(maintenance::defragment),
                "Hash" "maintenance/hash": unary(maintenance::hash),
                "HashKV" "maintenance/hashkv": unary(maintenance::hash_keys),
                "Snapshot" "maintenance/snapshot": download(snapshot::snapshot),
            }
            "etcdserverpb.Auth" {
                "AuthEnable" "auth/enable": unary(auth::enable),
                "AuthDisable" "auth/disable": unary(auth::disable),
                "AuthStatus" "auth/status": unary(auth::status),
                "Authenticate" "auth/authenticate": unary(auth::authenticate),
                "UserAdd" "auth/user/add": unary(auth::add_user),
                "UserGet" "auth/user/get": unary(auth::user),
                "UserList" "auth/user/list": unary(auth::users),
                "UserDelete" "auth/user/delete": unary(auth::delete_user),
                "UserChangePassword" "auth/user/changepw": unary(auth::change_password),
                "UserGrantRole" "auth/user/grant": unary(auth::grant_role),
                "UserRevokeRole" "auth/user/revoke": unary(auth::revoke_role),
                "RoleAdd" "auth/role/add": unary(auth::add_role),
                "RoleGet" "auth/role/get": unary(auth::role),
                "RoleList" "auth/role/list": unary(auth::roles),
                "RoleDelete" "auth/role/delete": unary(auth::delete_role),
                "RoleGrantPermission" "auth/role/grant": unary(auth::grant_permission),
                "RoleRevokePermission" "auth/role/revoke": unary(auth::revoke_permission),
            }
        }
    }

    pub async fn call(
        &self,
        link: Arc<Link<B>>,
        wire: Wire,
        request: Request<Incoming>,
    ) -> Response<Body> {
        let (head, body) = request.into_parts();
        let path = head.uri.path();
        let method = match wire {
            Wire::Grpc => self
                .0
                .get(path)
                .ok_or_else(|| Status::unimplemented(format!("unknown method {path}"))),
            // Any web page can make a browser POST to a port-forward, but the browser says so.
            Wire::Json if head.headers.contains_key(http::header::ORIGIN) => {
                Err(Status::permission_denied("web pages may not call the gateway"))
            }
            Wire::Json if head.method != http::Method::POST => {
                Err(Status::unimplemented("Method Not Allowed"))
            }
            Wire::Json => gateway_path(path)
                .and_then(|it| self.0.get(it))
                .ok_or_else(|| Status::not_found("Not Found")),
        };
        let method = match method {
            Ok(method) => method,
            Err(status) => return wire.refuse(status),
        };
        let session = Session::open(link, &head.headers).await;
        drop(head);
        let answer = async { (method.run)(Call { session: session?, wire, body }).await }.await;
        match &answer {
            Ok(_) => method.successes.inc(),
            Err(status) => method.count_failure(status.code()),
        }
        answer.unwrap_or_else(|status| wire.refuse(status))
    }
}

impl<B> Method<B> {
    fn count_failure(&self, code: Code) {
        HANDLED.with_label_values(&[&format!("{code:?}"), self.name, self.service]).inc();
    }
}
