//! The calls about members: who they are, how each stands, and who leads.

use std::time::Duration;

use quorate_services::kv::{Query, pb};
use tokio::time::{sleep, timeout};
use tonic::Status;

use super::ETCD_VERSION;
use crate::session::{Failure, Session};
use crate::{Consistency, KvBackend, Peer, Unavailable};

const MOVE_DEADLINE: Duration = Duration::from_secs(7);
const MOVE_POLL: Duration = Duration::from_millis(10);
const POLLS_PER_NOMINATION: u32 = 50;
/// Clients take a size of zero for a fault.
const SIZE_BYTES_MIN: u64 = 4096;

pub(super) async fn members(
    session: Session<impl KvBackend>,
    request: pb::MemberListRequest,
) -> Result<pb::MemberListResponse, Failure> {
    if request.linearizable {
        session.read::<pb::Ack>(Query::Revision).await?;
    }
    let member = |Peer { id, name, peer_url, client_urls, is_learner, .. }| pb::Member {
        id,
        name,
        peer_ur_ls: vec![peer_url],
        client_ur_ls: client_urls,
        is_learner,
    };
    let members = session.backend().roster().await?.members.into_iter().map(member).collect();
    Ok(pb::MemberListResponse { header: session.header(0), members })
}

pub(super) async fn refuse_change(
    _: Session<impl KvBackend>,
    _: pb::Empty,
) -> Result<pb::Ack, Status> {
    Err(Status::failed_precondition(
        "members are managed by the Quorate operator: see the spec and status of this store's \
         resource, with `kubectl get quorate`",
    ))
}

pub(super) async fn status(
    session: Session<impl KvBackend>,
    _: pb::Empty,
) -> Result<pb::StatusResponse, Failure> {
    let (roster, usage) = (session.backend().roster().await?, session.feed()?.usage);
    let alarms = Query::Alarms(pb::AlarmType::None);
    let pb::AlarmResponse { header, alarms } =
        session.read_with(alarms, Consistency::Local).await?;
    let describe = |it: &pb::AlarmMember| {
        format!("memberID:{} alarm:{}", it.member_id, it.alarm().as_str_name())
    };
    let no_leader = roster.leader.is_none().then(|| "etcdserver: no leader".into());
    let size = usage.bytes.max(SIZE_BYTES_MIN) as i64;
    Ok(pb::StatusResponse {
        header,
        version: ETCD_VERSION.into(),
        db_size: size,
        db_size_in_use: size,
        leader: roster.leader.unwrap_or(0),
        raft_index: roster.applied,
        raft_applied_index: roster.applied,
        raft_term: header.map_or(0, |header| header.raft_term),
        errors: no_leader.into_iter().chain(alarms.iter().map(describe)).collect(),
        is_learner: false,
    })
}

/// Any member takes it, since a client behind a Service cannot choose the leader.
pub(super) async fn move_leader(
    session: Session<impl KvBackend>,
    request: pb::MoveLeaderRequest,
) -> Result<pb::Ack, Status> {
    let pb::Ack { header } = session.read(Query::RequireRoot).await?;
    let (backend, target) = (session.backend(), request.target_id);
    let roster = backend.roster().await?;
    if roster.leader == Some(target) {
        return Ok(pb::Ack { header: None });
    }
    if !roster.members.iter().any(|member| member.id == target && member.can_lead) {
        return Err(Status::failed_precondition("etcdserver: bad leader transferee"));
    }
    let moving = async {
        let mut polls = 0;
        while backend.roster().await?.leader != Some(target) {
            if polls % POLLS_PER_NOMINATION == 0 {
                backend.nominate(target).await;
            }
            polls += 1;
            sleep(MOVE_POLL).await;
        }
        Ok(pb::Ack { header })
    };
    timeout(MOVE_DEADLINE, moving).await.map_err(|_| Unavailable::TimedOut)?
}
