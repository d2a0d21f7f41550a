//! The messages of etcd's v3 API, with their JSON forms, generated from `proto/`.

// The wire format fixes the names of the variants.
#![allow(clippy::enum_variant_names)]

include!(concat!(env!("OUT_DIR"), "/etcd.rs"));
include!(concat!(env!("OUT_DIR"), "/etcd.serde.rs"));

impl From<RangeRequest> for RequestOp {
    fn from(request: RangeRequest) -> Self {
        Self { request: Some(request_op::Request::RequestRange(request)) }
    }
}

impl From<PutRequest> for RequestOp {
    fn from(request: PutRequest) -> Self {
        Self { request: Some(request_op::Request::RequestPut(request)) }
    }
}

impl From<DeleteRangeRequest> for RequestOp {
    fn from(request: DeleteRangeRequest) -> Self {
        Self { request: Some(request_op::Request::RequestDeleteRange(request)) }
    }
}

impl From<TxnRequest> for RequestOp {
    fn from(request: TxnRequest) -> Self {
        Self { request: Some(request_op::Request::RequestTxn(request)) }
    }
}
