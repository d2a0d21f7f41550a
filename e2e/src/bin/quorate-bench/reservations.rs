//! The reservation service beside etcd's puts, and ring broadcast beside Multi-Paxos.

use anyhow::{Result, ensure};
use http::StatusCode;
use quorate_e2e::bed::{Bed, LocalBed};
use quorate_e2e::service::{Desk, KIND, desks, stock, vehicle_id};
use quorate_e2e::store::Store;
use quorate_harness::load::{Load, LoadError, Operation, Request};
use serde_json::json;

use crate::Effort;
use crate::contender::{Contender, Ours, Rounds, on_etcd, on_quorate};
use crate::table::{COMPARISON, Goal, Table, compare};
use crate::throughput::VALUE_BYTES;

/// With the number of connections that a store's clients share. Each of a service's has its own.
const CLIENTS: [(usize, usize); 3] = [(1, 1), (64, 8), (512, 32)];

#[derive(Clone, Copy, Debug)]
enum Api {
    Soap,
    Json,
}

/// Books a vehicle on a day that is its own, and cancels it. Each counts as one operation.
struct Customer {
    desk: Desk,
    api: Api,
    id: String,
    day: String,
    booked: Option<String>,
}

impl Customer {
    async fn step(&mut self, index: usize) -> Result<()> {
        let Self { desk, id, day, .. } = self;
        let (is_booking, vehicle) = match self.booked.take() {
            Some(booked) => (false, booked),
            None => (true, self.booked.insert(vehicle_id(index)).clone()),
        };
        let (route, body, due) = match (self.api, is_booking) {
            (Api::Soap, true) => {
                let call = format!("reserveVehicle {id} {vehicle} {day} {day}");
                return desk.expect(&call, &["SUCCESS:"]).await;
            }
            (Api::Soap, false) => {
                let call = format!("cancelReservation {id} {vehicle}");
                return desk.expect(&call, &["SUCCESS:"]).await;
            }
            (Api::Json, true) => (
                ("POST", &*format!("customers/{id}/reservations")),
                json!({"vehicle": vehicle, "start": day, "end": day}).to_string(),
                StatusCode::CREATED,
            ),
            (Api::Json, false) => (
                ("DELETE", &*format!("customers/{id}/reservations/{vehicle}")),
                String::new(),
                StatusCode::OK,
            ),
        };
        let response = desk.json(route, None, body.into()).await?;
        ensure!(response.status() == due, "{response:?}");
        Ok(())
    }
}

impl Operation for Customer {
    async fn perform(&mut self, index: usize) -> Result<(), LoadError> {
        self.step(index).await.map_err(|error| LoadError::Wrong(format!("{error:#}")))
    }
}

/// Operations a second, for each API and then each number of clients.
async fn on_service(vehicles: usize, effort: Effort) -> Result<Vec<f64>> {
    const MANAGERS: usize = 256;
    let trial = async |bed: &LocalBed| {
        let (service, roll) =
            Store::found_as(bed, KIND, json!({"clientSecurity": "Plaintext"})).await?;
        stock(desks(&service, MANAGERS).await?, vehicles).await?;
        let (mut rates, mut numbers) = (Vec::new(), 0..);
        for (api, (clients, _)) in cases() {
            let customer = |(desk, n): (Desk, u32)| {
                let (id, day) = (format!("BNFU{n:04}"), format!("{}-01-01", 2030 + n));
                Customer { desk, api, id, day, booked: None }
            };
            let customers = desks(&service, clients).await?.into_iter().zip(&mut numbers);
            let load = Load { clients, connections: clients, keys: vehicles, value_bytes: 0 };
            let measured = load.repeat(customers.map(customer).collect(), effort.spell).await?;
            rates.push(measured.per_second());
        }
        service.expect(&roll, &[]).await?;
        Ok(rates)
    };
    LocalBed::open().await?.run(trial).await
}

fn cases() -> impl Iterator<Item = (Api, (usize, usize))> {
    [Api::Soap, Api::Json].into_iter().flat_map(|api| CLIENTS.map(|clients| (api, clients)))
}

/// A second, for each number of clients, all at the leader.
async fn puts(store: &Contender, effort: Effort) -> Result<Vec<f64>> {
    let (members, mut rates) = (store.addresses(), Vec::new());
    for (clients, connections) in CLIENTS {
        let load = Load { clients, connections, keys: effort.keys, value_bytes: VALUE_BYTES };
        let measured = load.run(&members[members.len() - 1..], Request::Put, effort.spell).await?;
        rates.push(measured.per_second());
    }
    Ok(rates)
}

pub async fn measure_beside_etcd(effort: Effort) -> Result<Table> {
    let fleets = [effort.keys / 100, effort.keys];
    let rounds = Rounds::alternate(
        effort,
        async || on_etcd(Ours::MultiPaxos, &async |store| puts(store, effort).await).await,
        async || {
            Ok([on_service(fleets[0], effort).await?, on_service(fleets[1], effort).await?]
                .concat())
        },
    )
    .await?;
    let title = "Operations a second: etcd's puts, and voted bookings and cancellations in pairs.";
    let mut table = Table::new(title, &COMPARISON);
    let rows = fleets.into_iter().flat_map(|vehicles| cases().map(move |case| (vehicles, case)));
    for (row, (vehicles, (api, (clients, _)))) in rows.enumerate() {
        let name = format!(
            "{}, {vehicles} vehicles, {clients} clients",
            format!("{api:?}").to_uppercase()
        );
        // etcd has one figure for each number of clients, which serves every API and fleet.
        let samples = rounds.samples(|rates| rates[row % rates.len()]);
        table.add(compare(&name, samples, (clients > 1).then_some(Goal::AtLeast(1.5))));
    }
    Ok(table)
}

pub async fn measure_ring_broadcast(effort: Effort) -> Result<Table> {
    let with =
        async |protocol| on_quorate(protocol, &async |store| puts(store, effort).await).await;
    let rounds = Rounds::alternate(
        effort,
        async || with(Ours::MultiPaxos).await,
        async || with(Ours::RingBroadcast).await,
    )
    .await?;
    let header = ["", "Multi-Paxos", "ring broadcast", "ratio", "target"];
    let mut table = Table::new("Puts a second, by protocol.", &header);
    for (row, (clients, _)) in CLIENTS.into_iter().enumerate() {
        let samples = rounds.samples(|rates| rates[row]);
        table.add(compare(&format!("{clients} clients"), samples, Some(Goal::AtLeast(0.8))));
    }
    Ok(table)
}
