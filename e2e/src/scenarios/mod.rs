//! The scenarios that must pass in any bed. Faults strike under the checked workload.

mod admission;
mod backups;
mod bft;
mod certificates;
mod experiments;
mod healing;
mod lifecycle;
mod mesh;
mod per_key;
mod planned;
mod reservations;
mod restraint;
mod scaling;
mod validators;

pub use admission::*;
pub use backups::*;
pub use bft::*;
pub use certificates::*;
pub use experiments::*;
pub use healing::*;
pub use lifecycle::*;
pub use mesh::*;
pub use per_key::*;
pub use planned::*;
pub use reservations::*;
pub use restraint::*;
pub use scaling::*;
pub use validators::*;

/// Declares a test for each scenario, in a bed that `$open` gives.
#[macro_export]
macro_rules! test_scenarios {
    ($open:path => $($scenario:ident),+) => {$(
        #[tokio::test]
        async fn $scenario() -> anyhow::Result<()> {
            $crate::bed::Bed::run($open().await?, $crate::scenarios::$scenario).await
        }
    )+};
}

/// Those that show each thing that the platform does at least once.
#[macro_export]
macro_rules! test_core_scenarios {
    ($open:path) => {
        $crate::test_scenarios! { $open =>
            a_terminated_leader_is_restarted,
            a_frozen_leader_is_restarted,
            a_member_that_lost_its_volume_is_rebuilt,
            a_diverged_member_is_rebuilt,
            a_per_key_store_heals_from_a_kill_and_a_lost_volume,
            a_deleted_resource_comes_back_with_its_data,
            a_hibernated_store_wakes_with_its_data,
            a_changed_spec_rolls_the_members,
            a_store_grows_shrinks_and_grows_with_no_failed_request,
            a_store_is_restored_from_a_file,
            a_store_that_lost_two_of_three_volumes_is_recovered,
            three_lost_volumes_found_nothing,
            etcdctl_gets_in_only_with_a_client_certificate,
            a_certificate_with_a_prefix_opens_nothing_else,
            a_bad_spec_is_refused_by_field,
            a_mesh_reports_a_killed_and_a_frozen_member,
            a_mesh_is_resized_retimed_and_rolled_with_no_suspicion,
            a_mesh_that_cannot_work_is_refused_by_field,
            bookings_outlive_a_liar_with_two_crashes_and_then_a_crash_of_all,
            a_service_that_cannot_work_is_refused_by_field,
            a_bft_cluster_outlives_a_liar_a_killed_primary_and_an_equivocator,
            a_bft_cluster_that_cannot_work_is_refused_by_field
        }
    };
}

/// On kind, only `make soak` has time for these. In an `$alone` bed, the manager serves no other test.
#[macro_export]
macro_rules! test_further_scenarios {
    ($open:path, $alone:path) => {
        $crate::test_scenarios! { $open =>
            a_killed_leader_is_restarted,
            all_members_killed_at_once_come_back,
            a_log_damaged_while_in_use_is_rebuilt,
            a_log_found_damaged_at_start_is_rebuilt,
            a_corrupted_leader_is_rebuilt,
            one_member_survives_a_kill,
            five_members_survive_two_faults_at_once,
            a_ring_broadcast_store_heals_alike,
            a_per_key_member_finds_its_own_wrong_value,
            a_per_key_store_is_restored_and_recovered,
            two_lost_volumes_are_a_lost_quorum,
            a_paused_manager_repairs_nothing,
            a_thawed_leader_serves_nothing_stale,
            a_mesh_replaces_a_stuck_loop_but_nobody_for_a_network_fault,
            a_changed_spec_rolls_a_bft_cluster,
            a_changed_spec_rolls_a_service,
            a_service_is_resized_under_bookings,
            a_bft_cluster_is_restored_from_a_file,
            a_service_is_restored_from_a_file,
            a_bft_cluster_that_lost_its_quorum_is_recovered,
            a_service_that_lost_its_quorum_is_recovered,
            a_bft_cluster_switches_over_and_has_members_replaced,
            a_service_switches_over_and_has_members_replaced,
            an_experiment_on_a_per_key_store_passes,
            supplied_certificates_are_taken_up_and_replaced_without_a_restart
        }
        $crate::test_scenarios! { $alone => a_rebuild_outlives_its_manager }
    };
}
