//! etcd's gRPC services.

mod kv;
mod status;
mod unary;

use http::header::CONTENT_TYPE;
use http::{HeaderMap, Request, Response};
use hyper::body::Incoming;
use quorate_services::kv::Store;
use tonic::Status;

use self::unary::unary;
use crate::Backend;
use crate::body::Body;

pub(crate) fn is_grpc(headers: &HeaderMap) -> bool {
    headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc"))
}

pub(crate) async fn handle(
    backend: &impl Backend<Store>,
    request: Request<Incoming>,
) -> Response<Body> {
    let requires_leader = request.headers().get("hasleader").is_some_and(|value| value == "true");
    if requires_leader && !backend.origin().has_leader {
        return status::no_leader().into_http();
    }
    match request.uri().path() {
        "/etcdserverpb.KV/Put" => unary(request, |put| kv::put(backend, put)).await,
        "/etcdserverpb.KV/Range" => unary(request, |range| kv::range(backend, range)).await,
        "/etcdserverpb.KV/Txn" => unary(request, |txn| kv::txn(backend, txn)).await,
        "/etcdserverpb.KV/DeleteRange" => {
            unary(request, |delete| kv::delete_range(backend, delete)).await
        }
        "/etcdserverpb.KV/Compact" => unary(request, |compact| kv::compact(backend, compact)).await,
        path => Status::unimplemented(format!("unknown method {path}")).into_http(),
    }
}
