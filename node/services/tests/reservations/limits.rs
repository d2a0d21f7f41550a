//! Each stated limit, at its edge.

use quorate_services::reservations::{
    ENTRIES_PER_CUSTOMER_MAX, ENTRIES_PER_VEHICLE_MAX, KEYS_KEPT, NAME_BYTES_MAX, Pricing, Refusal,
    Reservations, VEHICLES_MAX,
};
use quorate_services::{RULES_VERSION, Settings, StateMachine};

use crate::support::{ServiceExt, service, terms};

fn with_quota(quota_bytes: u64) -> Reservations {
    let mut service = service(Pricing::Flat);
    service.configure(Settings {
        rules_version: RULES_VERSION,
        quota_bytes,
        history_seconds: None,
        token_seconds: 300,
    });
    service
}

#[test]
fn names_and_amounts_are_bounded_and_fit_on_a_line() {
    let (mut service, longest) = (service(Pricing::Flat), format!("{:0<NAME_BYTES_MAX$}", "MTL"));
    service.script(&format!(
        "MTLM0001 add {longest} {longest} SUV 1000000 => VehicleAdded
         MTLM0001 add {longest}0 P SUV 1 => InvalidVehicle
         MTLM0001 add MTL9 {longest}0 SUV 1 => InvalidPlate
         MTLM0001 add MTL9 P SUV 1000000.01 => InvalidAmount"
    ));
    for bad in ['\n', '\r', '\0', '\u{2028}', '\u{ffff}'] {
        let mut refusal = |line: String| service.run(&line).outcome.unwrap_err();
        assert_eq!(refusal(format!("MTLM0001 add MTL{bad}9 P SUV 1")), Refusal::InvalidVehicle);
        assert_eq!(refusal(format!("MTLM0001 add MTL9 P{bad}Q SUV 1")), Refusal::InvalidPlate);
    }
}

#[test]
fn a_customer_has_a_bounded_number_of_entries() {
    let mut service = service(Pricing::Flat);
    for year in (2030..).take(ENTRIES_PER_CUSTOMER_MAX) {
        service.run(&format!("MTLU0001 wait MTL1 1 0101{year}")).outcome.unwrap();
    }
    service.script(
        "MTLU0001 wait MTL2 1 2 => TooManyEntries
         MTLU0001 reserve MTL2 1 2 => TooManyEntries
         MTLU0001 cancel MTL1 => LeftWaitlist for 0, has 1000
         MTLU0001 reserve MTL2 1 2 => Reserved for 85, has 915
         MTLU0001 update MTL1 1 2 => Promoted for 80, has 835",
    );
}

#[test]
fn a_vehicle_has_a_bounded_number_of_entries() {
    let mut service = service(Pricing::Flat);
    for number in 0..ENTRIES_PER_VEHICLE_MAX {
        service.run(&format!("MTLU{number:04} wait MTL1 1 2")).outcome.unwrap();
    }
    service.script(
        "WPGU0001 wait MTL1 1 2 => TooManyEntries
         WPGU0001 reserve MTL1 1 2 => TooManyEntries
         MTLM0001 add MTL1 P Sedan 80 => VehicleUpdated, assigns 1
         MTLU0000 cancel MTL1 => Cancelled for 80, has 1000, assigns 1
         WPGU0001 reserve MTL1 3 4 => Reserved for 80, has 920",
    );
}

#[test]
fn the_fleet_is_bounded() {
    let (mut service, mut terms) = (Reservations::default(), terms(Pricing::Flat));
    let vehicle = terms.fleet[0].1.clone();
    terms.fleet = (1..VEHICLES_MAX).map(|it| (format!("MTL{it}"), vehicle.clone())).collect();
    service.adopt_terms(terms);
    service.restored().script(
        "WPGM0001 add WPG1 P SUV 1 => VehicleAdded
         WPGM0001 add WPG2 P SUV 1 => TooManyVehicles
         WPGM0001 add WPG1 P SUV 2 => VehicleUpdated",
    );
}

#[test]
fn a_full_service_takes_only_what_does_not_grow_it() {
    let mut service = with_quota(4096);
    let mut lines =
        (0..100).map(|it| format!("MTLU{it:04} reserve MTL1 01012{it:03} 01012{it:03}"));
    assert!(lines.any(|line| service.run(&line).outcome == Err(Refusal::Full)));
    service.script(
        "MTLU0099 wait MTL1 1 2 => Full
         MTLM0001 add MTL9 P SUV 1 => Full
         MTLM0001 top-up MTLU0099 1 => Full
         MTLU0099 list => has 1000
         MTLU0000 cancel MTL1 => Cancelled for 80, has 1000
         MTLM0001 close MTL1 MTLU0001 => Closed for 80
         MTLU0099 wait MTL1 1 2 => Waitlisted at 1",
    );
}

#[test]
fn the_oldest_key_is_forgotten_first() {
    let mut service = service(Pricing::Flat);
    let mut sequence = |key: u64| service.run(&format!("MTLU0001 cancel MTL1#{key}")).sequence;
    assert!((1..=KEYS_KEPT + 1).all(|key| sequence(key) == key));
    assert_eq!(sequence(2), 2);
    assert_eq!(sequence(1), KEYS_KEPT + 3);
}

#[test]
fn keys_cannot_fill_the_service() {
    let mut service = with_quota(8192);
    for key in 0..500 {
        service.run(&format!("MTLM0001 top-up MTLU0001 1#{key}")).outcome.unwrap();
    }
    service.script(
        "MTLM0001 top-up MTLU0001 1#499 => ToppedUp has 1500
         MTLU0001 list => has 1500",
    );
}
