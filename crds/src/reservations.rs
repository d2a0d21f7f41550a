//! The `ReplicatedReservationService` kind.

use kube::CustomResource;
use quorate_admin::reservations::{Command, Money, Pricing, Terms, Vehicle, VehicleType};
use quorate_admin::{Duty, RULES_VERSION, Settings};
use quorate_manager::Goal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    ClientApi, CommonSpec, Kind, Quorum, Resources, Role, Rule, StatefulSpec, Status, rules,
};

/// Every field is optional.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "quorate.dev",
    version = "v1alpha1",
    kind = "ReplicatedReservationService",
    doc = "Vehicle reservations over SOAP and JSON, which stay right while a replica lies.",
    namespaced,
    status = "Status",
    derive = "PartialEq",
    shortname = "reservations",
    shortname = "rrs",
    category = "quorate"
)]
#[serde(default, rename_all = "camelCase")]
pub struct ReplicatedReservationServiceSpec {
    /// The members that execute requests, from 3 to 9. One may lie, and two others must answer.
    pub replicas: i32,
    /// The members that order requests, from 1 to 7. A majority must be up.
    pub sequencers: i32,
    /// The members that serve clients and vote on the replicas' replies, from 1 to 16.
    pub frontends: i32,
    /// Three capital letters each. Offices can be added, but not removed.
    #[schemars(length(max = 32), inner(length(max = 3)))]
    pub offices: Vec<String>,
    /// What a customer starts with, in dollars. A change does not affect those who have paid for
    /// anything.
    pub budget: f64,
    /// How many bookings a customer may hold at each office but their own, from 0 to 200.
    pub cross_office_limit: i32,
    /// Flat: a vehicle's price is for a whole reservation. PerDay: it is for each day of it. A
    /// booking keeps the pricing that it was made under.
    pub pricing: Pricing,
    /// The vehicles that the service starts with. Managers change the fleet afterwards. Immutable.
    #[schemars(length(max = 500))]
    pub fleet: Vec<FleetVehicle>,
    #[serde(flatten)]
    pub common: CommonSpec,
    #[serde(flatten)]
    pub stateful: StatefulSpec,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FleetVehicle {
    /// It starts with an office, as in MTL1001.
    #[schemars(length(max = 32))]
    pub id: String,
    /// The licence plate.
    #[schemars(length(max = 32))]
    pub plate: String,
    /// Sedan, SUV or Truck.
    pub r#type: VehicleType,
    /// In dollars.
    pub price: f64,
}

impl Default for ReplicatedReservationServiceSpec {
    fn default() -> Self {
        Self {
            replicas: 4,
            sequencers: 3,
            frontends: 2,
            offices: ["MTL", "WPG", "BNF"].map(String::from).into(),
            budget: 1000.0,
            cross_office_limit: 1,
            pricing: Pricing::Flat,
            fleet: Vec::new(),
            common: CommonSpec::default(),
            stateful: StatefulSpec::default(),
        }
    }
}

impl Kind for ReplicatedReservationService {
    const CLIENT_API: ClientApi = ClientApi::Reservations;
    const CLIENT_ROLE: &'static str = Duty::FrontEnd.role();
    const MAIN_ROLE: &'static str = Duty::Replica.role();

    fn rules() -> Vec<Rule> {
        let across =
            |field, expression: &str, demand| Rule::new(field, expression, demand).within("spec");
        let mut rules = vec![
            Rule::between("spec.replicas", 3, 9),
            Rule::between("spec.sequencers", 1, 7),
            Rule::between("spec.frontends", 1, 16),
            Rule::between("spec.crossOfficeLimit", 0, 200),
            Rule::new(
                "spec.offices",
                "size(self) > 0 && self.all(a, a.matches('^[A-Z]{3}$') && self.exists_one(b, a == b))",
                "must be one or more different codes of three capital letters",
            ),
            Rule::new(
                "spec.offices",
                "oldSelf.all(office, office in self)",
                "cannot lose an office",
            ),
            Rule::new("spec.budget", is_amount("self"), AMOUNT),
            Rule::new(
                "spec.fleet",
                "self == oldSelf",
                "cannot be changed; managers add and remove vehicles",
            ),
            Rule::new(
                "spec.fleet",
                format!("self.all(it, {})", is_amount("it.price")),
                &format!("has a price that {AMOUNT}"),
            ),
            Rule::new(
                "spec.fleet",
                "self.all(it, it.plate.matches('^[!-~]([ -~]*[!-~])?$'))",
                "must have plates of ASCII letters, digits, spaces and signs",
            ),
            across(
                "spec.fleet",
                "self.fleet.all(it, it.id.matches('^[A-Z]{3}[!-~]+$') && it.id.substring(0, 3) in self.offices)",
                "must have ids that start with one of spec.offices, as in MTL1001",
            ),
            rules::needs_mutual_tls("spec.clientCertificates", "has(self.clientCertificates)"),
            rules::no_key_prefixes(),
            rules::each_user(
                "^(manager|customer|[a-z]{3}[mu][a-z0-9]{4})$",
                "must each be named manager, customer, or a user id in lower case, such as mtlu1111",
            ),
        ];
        rules.extend(rules::stateful());
        rules
    }

    fn keyed_lists() -> &'static [(&'static str, &'static str)] {
        &[("fleet", "id")]
    }

    fn roles(&self) -> Vec<Role> {
        vec![
            Role::with_duty(Duty::Sequencer, self.spec.sequencers, Quorum::Majority),
            Role::with_duty(Duty::Replica, self.spec.replicas, Quorum::Two),
            Role::with_duty(Duty::FrontEnd, self.spec.frontends, Quorum::Any),
        ]
    }

    fn common(&self) -> &CommonSpec {
        &self.spec.common
    }

    fn stateful(&self) -> Option<&StatefulSpec> {
        Some(&self.spec.stateful)
    }

    fn resources(&self) -> Resources {
        self.spec.stateful.resources()
    }

    fn goal(&self) -> Goal {
        let money = |dollars| Money::from_dollars(dollars).unwrap_or_default();
        let vehicle = |it: &FleetVehicle| {
            (
                it.id.clone(),
                Vehicle { plate: it.plate.clone(), kind: it.r#type, price: money(it.price) },
            )
        };
        let terms = Terms {
            offices: self.spec.offices.clone(),
            budget: money(self.spec.budget),
            cross_office_limit: self.spec.cross_office_limit.try_into().unwrap_or_default(),
            pricing: self.spec.pricing,
            fleet: self.spec.fleet.iter().map(vehicle).collect(),
        };
        let quota_bytes = self.spec.stateful.quota_bytes();
        let settings = Settings {
            rules_version: RULES_VERSION,
            quota_bytes,
            history_seconds: None,
            token_seconds: 0,
        };
        Goal::Sequence(settings, Command::Terms(terms).encode().into())
    }

    fn status(&self) -> Option<&Status> {
        self.status.as_ref()
    }
}

const AMOUNT: &str = "must be in whole cents, from 0 to 1000000";

/// Stricter than [`Money::from_dollars`], so that nothing admitted is refused there.
fn is_amount(value: &str) -> String {
    let cents = format!("(double({value}) * 100.0)");
    format!(
        "{cents} >= 0.0 && {cents} <= {}.0 && {cents} - double(int({cents} + 0.00005)) < 0.00005",
        Money::MAX.0
    )
}
