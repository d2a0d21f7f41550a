//! The rules, one by one. Today is the 10th.

use quorate_services::StateMachine;
use quorate_services::reservations::{Answer, Money, Pricing, Refusal, Reservations, Terms};

use crate::support::{ServiceExt, service, terms};

#[track_caller]
fn flat(script: &str) {
    service(Pricing::Flat).script(script);
}

#[test]
fn a_user_id_is_an_office_a_role_and_four_characters() {
    flat(
        "MTLU1111 list => has 1000
         BNFUab:é list => has 1000
         MTLU111 list => InvalidCustomer
         MTLU11111 list => InvalidCustomer
         mtlu1111 list => InvalidCustomer
         TORU1111 list => InvalidCustomer
         ééU1111 list => InvalidCustomer
         MTLM1111 list => InvalidCustomer
         MTLM1111 find SUV => InvalidCustomer
         MTLM1111 wait MTL1 1 2 => InvalidCustomer
         MTLM1111 update MTL1 1 2 => InvalidCustomer
         MTLM1111 cancel MTL1 => InvalidCustomer
         MTLU1111 add MTL9 P SUV 1 => InvalidManager
         MTLU1111 remove MTL1 => InvalidManager
         MTLU1111 stock => InvalidManager
         MTLU1111 bookings => InvalidManager
         MTLU1111 top-up MTLU1111 1 => InvalidManager
         MTLU1111 close MTL1 MTLU1111 => InvalidManager",
    );
}

#[test]
fn reserve_reports_the_first_fault_in_the_stated_order() {
    flat(
        "MTLU0001 reserve WPG1 1 2 => Reserved for 75, has 925
         MTLU0001 reserve MTL1 1 2 => Reserved for 80, has 845
         MTLU0002 reserve MTL1 5 6 => Reserved for 80, has 920
         MTLU0003 reserve MTL3 5 6 => Reserved for 950, has 50
         nobody reserve TOR9 x 1 => InvalidCustomer
         MTLU0001 reserve TOR9 x 1 => InvalidVehicle
         MTLU0001 reserve WPG9 x 1 => OfficeLimit
         MTLU0001 reserve WPG1 1 2 => OfficeLimit
         MTLU0001 reserve MTL9 x 1 => NoVehicle
         MTLU0001 reserve MTL1 x 1 => InvalidDate
         MTLU0001 reserve MTL1 6 5 => EndBeforeStart
         MTLU0001 reserve MTL1 5 6 => AlreadyBooked
         MTLU0001 reserve MTL3 5 6 => DatesTaken
         MTLU0001 reserve MTL3 7 8 => InsufficientBudget
         MTLU0001 list => has 845, MTL1 1-2 80, WPG1 1-2 75",
    );
}

#[test]
fn dates_are_real_days_and_bookings_that_share_one_clash() {
    flat(
        "MTLU0001 reserve MTL1 29022027 01032027 => InvalidDate
         MTLU0001 reserve MTL1 1 32 => InvalidDate
         MTLU0001 reserve MTL1 01022027 31012027 => EndBeforeStart
         MTLU0001 reserve MTL1 2027-01-10 12012027 => Reserved for 80, has 920
         MTLU0002 reserve MTL1 8 10 => DatesTaken
         MTLU0002 reserve MTL1 12 14 => DatesTaken
         MTLU0002 reserve MTL1 11 11 => DatesTaken
         MTLU0002 reserve MTL1 31121999 01012030 => DatesTaken
         MTLU0002 list => has 1000
         MTLU0002 reserve MTL1 31121999 9 => Reserved for 80, has 920
         MTLU0003 reserve MTL1 13 13 => Reserved for 80, has 920",
    );
}

#[test]
fn a_customer_has_one_booking_at_each_other_office_and_one_budget() {
    flat(
        "MTLU0001 wait WPG2 1 2 => Waitlisted at 1
         MTLU0001 reserve WPG1 1 2 => Reserved for 75, has 925
         MTLU0001 reserve WPG2 3 4 => OfficeLimit
         MTLU0001 reserve BNF1 1 2 => Reserved for 90, has 835
         MTLU0001 reserve MTL1 1 2 => Reserved for 80, has 755
         MTLU0001 reserve MTL2 1 2 => Reserved for 85, has 670
         MTLU0001 cancel WPG1 => Cancelled for 75, has 745
         MTLU0001 reserve WPG2 3 4 => Reserved for 110, has 635
         MTLM0001 add MTL3 P Truck 635.01 => VehicleUpdated
         MTLU0001 reserve MTL3 1 2 => InsufficientBudget
         MTLM0001 add MTL3 P Truck 635 => VehicleUpdated
         MTLU0001 reserve MTL3 1 2 => Reserved for 635, has 0",
    );
}

#[test]
fn joining_a_waitlist_moves_no_money_and_cancel_leaves_it_oldest_first() {
    flat(
        "MTLU0001 reserve MTL1 1 2 => Reserved for 80, has 920
         MTLU0001 wait MTL1 5 6 => AlreadyBooked
         MTLU0002 wait TOR1 1 2 => InvalidVehicle
         MTLU0002 wait MTL9 1 2 => NoVehicle
         MTLU0002 wait MTL1 x 2 => InvalidDate
         MTLU0002 wait MTL1 2 1 => EndBeforeStart
         MTLU0002 wait MTL1 2 3 => Waitlisted at 1
         MTLU0002 wait MTL1 2027-01-02 3 => AlreadyWaiting
         MTLU0002 wait MTL1 1 2 => Waitlisted at 2
         MTLU0003 wait MTL1 20 21 => Waitlisted at 3
         MTLU0002 cancel MTL1 => LeftWaitlist for 0, has 1000
         MTLU0002 list => has 1000, MTL1? 1-2 80
         MTLU0003 list => has 1000, MTL1? 20-21 80
         MTLU0002 cancel MTL1 => LeftWaitlist for 0, has 1000
         MTLU0002 cancel MTL1 => NoReservation
         MTLU0002 cancel MTL9 => NoReservation",
    );
}

#[test]
fn assignment_books_every_eligible_entry_oldest_first_at_the_current_price() {
    flat(
        "MTLU0001 reserve MTL1 1 9 => Reserved for 80, has 920
         MTLU0009 wait MTL1 1 3 => Waitlisted at 1
         MTLU0002 wait MTL1 3 4 => Waitlisted at 2
         MTLU0009 wait MTL1 8 9 => Waitlisted at 3
         MTLU0003 wait MTL1 5 9 => Waitlisted at 4
         MTLM0001 add MTL1 P Sedan 100 => VehicleUpdated
         MTLU0001 cancel MTL1 => Cancelled for 80, has 1000, assigns 2
         MTLU0009 list => has 900, MTL1 1-3 100
         MTLU0002 list => has 1000, MTL1? 3-4 100
         MTLU0003 list => has 900, MTL1 5-9 100",
    );
}

#[test]
fn an_entry_that_is_blocked_keeps_its_place() {
    flat(
        "MTLU0001 reserve MTL1 1 2 => Reserved for 80, has 920
         WPGU0001 reserve MTL2 1 2 => Reserved for 85, has 915
         MTLU0002 reserve MTL3 1 2 => Reserved for 950, has 50
         WPGU0001 wait MTL1 1 2 => Waitlisted at 1
         MTLU0002 wait MTL1 1 2 => Waitlisted at 2
         MTLU0003 wait MTL1 1 2 => Waitlisted at 3
         MTLU0004 wait MTL1 1 2 => Waitlisted at 4
         MTLU0001 cancel MTL1 => Cancelled for 80, has 1000, assigns 1
         WPGU0001 cancel MTL2 => Cancelled for 85, has 1000
         MTLU0003 cancel MTL1 => Cancelled for 80, has 1000, assigns 1
         WPGU0001 list => has 920, MTL1 1-2 80
         MTLU0002 cancel MTL3 => Cancelled for 950, has 1000
         WPGU0001 cancel MTL1 => Cancelled for 80, has 1000, assigns 1
         MTLM0001 bookings => MTL1 MTLU0002 1-2 80",
    );
}

#[test]
fn updating_a_booking_changes_only_its_dates() {
    flat(
        "MTLU0001 update MTL1 1 2 => NoReservation
         MTLU0001 reserve MTL1 1 4 => Reserved for 80, has 920
         MTLU0002 reserve MTL1 8 9 => Reserved for 80, has 920
         MTLM0001 add MTL1 P Sedan 990 => VehicleUpdated
         MTLU0003 wait MTL1 1 2 => Waitlisted at 1
         MTLU0004 wait MTL1 20 21 => Waitlisted at 2
         MTLU0001 update MTL1 x 8 => InvalidDate
         MTLU0001 update MTL1 4 3 => EndBeforeStart
         MTLU0001 update MTL1 3 8 => NewDatesTaken
         MTLU0001 list => has 920, MTL1 1-4 80
         MTLU0001 update MTL1 1 4 => Updated for 80, has 920
         MTLU0001 update MTL1 3 7 => Updated for 80, has 920, assigns 2
         MTLU0001 list => has 920, MTL1 3-7 80",
    );
}

#[test]
fn updating_a_waitlist_entry_promotes_it_or_sends_it_to_the_back() {
    flat(
        "MTLU0001 reserve MTL1 1 9 => Reserved for 80, has 920
         WPGU0001 wait MTL1 1 2 => Waitlisted at 1
         MTLU0002 wait MTL1 1 2 => Waitlisted at 2
         WPGU0001 wait MTL1 3 4 => Waitlisted at 3
         WPGU0001 update MTL1 3 4 => AlreadyWaiting
         WPGU0001 update MTL1 5 6 => Requeued at 3
         WPGU0001 list => has 1000, MTL1? 3-4 80, MTL1? 5-6 80
         WPGU0001 reserve MTL2 1 2 => Reserved for 85, has 915
         WPGU0001 update MTL1 11 12 => OfficeLimit
         MTLU0002 reserve MTL3 1 2 => Reserved for 950, has 50
         MTLU0002 update MTL1 11 12 => InsufficientBudget
         MTLU0002 list => has 50, MTL3 1-2 950, MTL1? 1-2 80
         MTLU0002 cancel MTL3 => Cancelled for 950, has 1000
         MTLU0002 update MTL1 11 12 => Promoted for 80, has 920
         MTLU0002 list => has 920, MTL1 11-12 80",
    );
}

#[test]
fn a_manager_adds_and_overwrites_vehicles_of_their_own_office() {
    flat(
        "MTLM0001 add BNF2 P SUV 1 => OtherOffice
         BNFM0001 add TOR2 P SUV 1 => InvalidVehicle
         BNFM0001 add BNF P SUV 1 => InvalidVehicle
         BNFM0001 add BNF2 P Van 1 => InvalidType
         BNFM0001 add BNF2  SUV 1 => InvalidPlate
         BNFM0001 add BNF2 P SUV -1 => InvalidAmount
         BNFM0001 add BNF2 P SUV NaN => InvalidAmount
         BNFM0001 add BNFV0001 P \tsUv\t 0 => VehicleAdded
         BNFU0001 reserve BNF1 1 2 => Reserved for 90, has 910
         BNFU0002 wait BNF1 3 4 => Waitlisted at 1
         BNFM0001 add BNF1 NEW truck 19.99 => VehicleUpdated, assigns 1
         BNFM0001 stock => BNF1 Truck NEW 19.99 Available, BNFV0001 Suv P 0 Available
         BNFM0001 bookings => BNF1 BNFU0001 1-2 90, BNF1 BNFU0002 3-4 19.99",
    );
}

#[test]
fn removing_a_vehicle_refunds_frees_slots_and_discards_its_waitlist() {
    flat(
        "MTLU0001 reserve WPG1 1 2 => Reserved for 75, has 925
         WPGM0001 add WPG1 P Sedan 500 => VehicleUpdated
         WPGU0001 reserve WPG1 3 4 => Reserved for 500, has 500
         BNFU0001 wait WPG1 1 2 => Waitlisted at 1
         MTLM0001 remove WPG1 => OtherOffice
         WPGM0001 remove WPG1 => VehicleRemoved 2 booked, 1 waiting
         WPGM0001 remove WPG1 => NoVehicle
         WPGU0001 list => has 1000
         MTLU0001 reserve WPG2 1 2 => Reserved for 110, has 890
         WPGM0001 add WPG1 P Sedan 75 => VehicleAdded
         BNFU0001 list => has 1000",
    );
}

#[test]
fn listings_have_the_stated_scope_order_and_status() {
    flat(
        "BNFU0001 wait WPG1 1 2 => Waitlisted at 1
         BNFU0001 reserve WPG2 9 10 => Reserved for 110, has 890
         BNFU0001 reserve MTL2 10 11 => Reserved for 85, has 805
         BNFU0001 wait BNF1 10 10 => Waitlisted at 1
         MTLU0001 reserve MTL1 11 12 => Reserved for 80, has 920
         BNFU0001 list => has 805, BNF1? 10-10 90, MTL2 10-11 85, WPG2 9-10 110, WPG1? 1-2 75
         WPGM0001 stock => WPG1 Sedan P-WPG1 75 Available, WPG2 Suv P-WPG2 110 Reserved
         BNFU0001 find sedan => MTL1 Sedan - 80 Available, MTL2 Sedan - 85 Reserved, \
                                WPG1 Sedan - 75 Available, BNF1 Sedan - 90 Available
         BNFU0001 find Van => InvalidType
         MTLM0001 bookings => MTL1 MTLU0001 11-12 80, MTL2 BNFU0001 10-11 85
         BNFM0001 bookings =>",
    );
}

#[test]
fn pages_follow_on_and_stay_within_their_scope() {
    flat(
        "MTLU0001 find Sedan 1 MTL1 => MTL2 Sedan - 85 Available, next MTL2
         MTLU0001 find Sedan 2 MTL2 => WPG1 Sedan - 75 Available, BNF1 Sedan - 90 Available
         MTLU0001 find Sedan 2 é => InvalidVehicle
         WPGM0001 stock 1 BNF1 => WPG1 Sedan P-WPG1 75 Available, next WPG1
         WPGM0001 stock 1 WPG1 => WPG2 Suv P-WPG2 110 Available
         MTLM0001 stock 9 MTL3 =>
         MTLU0001 reserve MTL1 1 2 => Reserved for 80, has 920
         MTLU0002 reserve MTL1 3 4 => Reserved for 80, has 920
         MTLU0002 reserve WPG1 3 4 => Reserved for 75, has 845
         MTLM0001 bookings 1 => MTL1 MTLU0001 1-2 80, next MTL1 MTLU0001
         MTLM0001 bookings 1 MTL1 MTLU0001 => MTL1 MTLU0002 3-4 80",
    );
}

#[test]
fn a_manager_tops_up_budgets_and_closes_finished_rentals() {
    flat(
        "WPGM0001 top-up MTLU0001 5 => OtherOffice
         MTLM0001 top-up MTLM0001 5 => InvalidCustomer
         MTLM0001 top-up MTLU0001 -5 => InvalidAmount
         MTLM0001 top-up MTLU0001 75.5 => ToppedUp has 1075.5
         MTLU0001 reserve WPG1 1 11 => Reserved for 75, has 1000.5
         WPGM0001 close WPG1 MTLU0001 => NotFinished
         MTLU0001 update WPG1 1 10 => Updated for 75, has 1000.5
         MTLM0001 close WPG1 MTLU0001 => OtherOffice
         WPGM0001 close WPG1 MTLU0001 => Closed for 75
         WPGM0001 close WPG1 MTLU0001 => NoReservation
         MTLU0001 cancel WPG1 => NoReservation
         MTLU0001 reserve WPG2 1 2 => Reserved for 110, has 890.5",
    );
}

#[test]
fn by_the_day_an_update_settles_the_difference_at_the_price_agreed() {
    service(Pricing::PerDay).script(
        "MTLU0001 reserve MTL1 01010001 31129999 => InsufficientBudget
         MTLU0001 reserve MTL1 1 13 => InsufficientBudget
         MTLU0001 reserve MTL1 1 3 => Reserved for 240, has 760
         MTLM0001 add MTL1 P Sedan 100 => VehicleUpdated
         MTLU0002 wait MTL1 2 5 => Waitlisted at 1
         MTLU0002 list => has 1000, MTL1? 2-5 400
         MTLU0001 update MTL1 1 13 => InsufficientBudget
         MTLU0001 update MTL1 1 12 => Updated for 960, has 40
         MTLU0001 update MTL1 1 1 => Updated for 80, has 920, assigns 1
         MTLU0002 cancel MTL1 => Cancelled for 400, has 1000",
    );
}

#[test]
fn new_terms_leave_bookings_balances_and_the_fleet_alone() {
    let mut service = service(Pricing::Flat);
    service.script(
        "MTLU0001 reserve WPG1 1 3 => Reserved for 75, has 925
         MTLM0001 remove MTL1 => VehicleRemoved 0 booked, 0 waiting",
    );
    let (budget, cross_office_limit) = (Money(5000), 2);
    service.adopt_terms(Terms { budget, cross_office_limit, ..terms(Pricing::PerDay) });
    service.script(
        "MTLU0002 list => has 50
         MTLU0001 reserve MTL1 1 2 => NoVehicle
         MTLU0001 reserve WPG2 1 2 => Reserved for 220, has 705
         MTLU0001 update WPG1 1 9 => Updated for 75, has 705
         MTLU0001 cancel WPG1 => Cancelled for 75, has 780",
    );
}

#[test]
fn an_office_outlives_terms_that_leave_it_out() {
    let mut service = service(Pricing::Flat);
    service.script("MTLU0001 reserve WPG1 1 3 => Reserved for 75, has 925");
    service.adopt_terms(Terms { offices: vec!["MTL".into()], ..terms(Pricing::Flat) });
    service.script("MTLU0001 cancel WPG1 => Cancelled for 75, has 1000");
}

#[test]
fn an_office_that_is_not_three_letters_is_no_office() {
    let mut service = Reservations::default();
    let offices = ["A", "éé", "MTL"].map(String::from).into();
    service.adopt_terms(Terms { offices, ..terms(Pricing::Flat) });
    service.script(
        "MTLU0001 reserve A1 1 2 => InvalidVehicle
         ééM0001 stock => InvalidManager
         MTLU0001 reserve MTL1 1 2 => Reserved for 80, has 920",
    );
}

#[test]
fn a_request_with_a_key_runs_once() {
    let mut service = service(Pricing::Flat);
    let first = service.run("MTLM0001 top-up MTLU0001 5#a");
    assert_eq!(service.run("MTLM0001 top-up MTLU0001 5#a"), first);
    assert_eq!(service.restored().run("MTLM0001 top-up MTLU0001 5#a"), first);
    service.script(
        "MTLM0001 top-up MTLU0001 6#a => KeyReused
         MTLU0001 list#a => has 1005
         MTLM0002 top-up MTLU0001 5#a => ToppedUp has 1010
         MTLU0001 list#a => has 1010
         MTLU0001 cancel MTL1#a => NoReservation
         MTLU0001 reserve MTL1 1 2 => Reserved for 80, has 930
         MTLU0001 cancel MTL1#a => NoReservation",
    );
}

#[test]
fn bytes_that_are_no_command_are_refused() {
    let mut service = service(Pricing::Flat);
    let before = service.digest();
    for bytes in [&b""[..], b"\x00", b"\x01\xff", b"\x09junk"] {
        let answer = Answer::decode(&service.apply(bytes).unwrap()).unwrap();
        assert_eq!((answer.outcome, service.digest()), (Err(Refusal::Unreadable), before));
    }
}
