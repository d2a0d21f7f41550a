//! Every scenario under a real `quorate run`, and what needs loopback or the run's own folder.

mod chaos;
mod expiry;
mod import;
mod ipv6;
mod s3;

use quorate_e2e::bed::LocalBed;

quorate_e2e::test_core_scenarios!(LocalBed::open);
quorate_e2e::test_further_scenarios!(LocalBed::open, LocalBed::open);

// Kubernetes has no part in these that the scenarios above do not show.
quorate_e2e::test_scenarios! { LocalBed::open =>
    a_per_key_store_speaks_all_of_plain_http_and_no_etcd,
    a_member_that_cannot_be_spared_is_not_replaced,
    multi_paxos_passes_the_validators,
    ring_broadcast_passes_the_validators,
    per_key_paxos_passes_the_validators,
    a_frozen_bft_primary_is_restarted,
    a_bft_primary_that_lost_its_volume_is_rebuilt,
    a_corrupted_bft_primary_is_rebuilt,
    a_killed_bft_gateway_is_started_afresh,
    a_whole_bft_cluster_killed_at_once_comes_back,
    seven_bft_replicas_outlive_two_liars,
    a_large_value_crosses_a_bft_cluster_and_its_repairs,
    bft_gateways_are_added_and_removed
}
