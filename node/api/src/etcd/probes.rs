//! `/version`, `/health` and `/metrics`, which need no credentials beyond the connection's.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Request, Response, StatusCode};
use hyper::body::Incoming;
use quorate_services::kv::{Query, pb};
use serde_json::json;

use super::{ETCD_CLUSTER_VERSION, ETCD_VERSION};
use crate::body::Body;
use crate::session::{Link, Session};
use crate::wire::json_response;
use crate::{Consistency, KvBackend};

const HEALTH_DEADLINE: Duration = Duration::from_secs(2);

pub(crate) fn is_probe(path: &str) -> bool {
    matches!(path, "/version" | "/health" | "/metrics")
}

pub(crate) async fn probe<B: KvBackend>(
    link: Arc<Link<B>>,
    request: Request<Incoming>,
) -> Response<Body> {
    let session = Session::on(link);
    match request.uri().path() {
        "/version" => {
            let versions = json!({
                "etcdserver": ETCD_VERSION,
                "etcdcluster": ETCD_CLUSTER_VERSION,
                "quorate": env!("CARGO_PKG_VERSION"),
            });
            json_response(StatusCode::OK, &versions)
        }
        "/health" => {
            let ailment = ailment(&session, request.uri().query().unwrap_or_default()).await;
            let status =
                if ailment.is_some() { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::OK };
            let health = ailment.is_none().to_string();
            json_response(status, &json!({"health": health, "reason": ailment.unwrap_or_default()}))
        }
        _ => {
            let mut response = Response::new(Bytes::from(session.backend().metrics().await).into());
            response
                .headers_mut()
                .insert(CONTENT_TYPE, HeaderValue::from_static(prometheus::TEXT_FORMAT));
            response
        }
    }
}

async fn ailment(session: &Session<impl KvBackend>, query: &str) -> Option<String> {
    let has = |parameter: &str| query.split('&').any(|pair| pair == parameter);
    let consistency = Consistency::local_if(has("serializable=true"));
    let reading = session.read_with(Query::Alarms(pb::AlarmType::None), consistency);
    let Ok(Ok(pb::AlarmResponse { alarms, .. })) =
        tokio::time::timeout(HEALTH_DEADLINE, reading).await
    else {
        return Some("RAFT NO LEADER".into());
    };
    let mut names = alarms.iter().map(|raised| raised.alarm().as_str_name());
    names.find(|name| !has(&format!("exclude={name}"))).map(|name| format!("ALARM {name}"))
}
