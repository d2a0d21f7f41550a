//! A client of one front end, which speaks both SOAP and JSON.

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use http::{Request, Response, header};
use quorate_access::{Alpn, Target};

use crate::http1::Http1;

const RESERVE: &[&str] = &["customerID", "vehicleID", "startDate", "endDate"];

pub struct Desk(Http1);

impl Desk {
    pub async fn at(target: &Target, front_end: &str) -> Result<Self> {
        Http1::over(target.connect(front_end, Alpn::Http1).await?).await.map(Self)
    }

    /// `call` is the operation and its arguments in order, with spaces between and no markup.
    pub async fn soap(&mut self, call: &str) -> Result<String> {
        let mut words = call.split(' ');
        let operation = words.next().unwrap_or_default();
        let argument = |(name, value)| format!("<{name}>{value}</{name}>");
        let arguments: String = parameters(operation).iter().zip(words).map(argument).collect();
        let envelope = format!(
            "<s:Envelope xmlns:s='http://schemas.xmlsoap.org/soap/envelope/'><s:Body>\
             <o:{operation} xmlns:o='http://server/'>{arguments}</o:{operation}>\
             </s:Body></s:Envelope>"
        );
        let head = Request::post("/fe").header(header::CONTENT_TYPE, "text/xml; charset=utf-8");
        let response = self.0.send(head, envelope.into()).await?;
        let text = str::from_utf8(response.body())?;
        let returned = text.split_once("<return>").and_then(|it| it.1.split_once("</return>"));
        Ok(returned.with_context(|| format!("{}: {text}", response.status()))?.0.into())
    }

    /// Fails unless the reply starts with the first fragment, and has the others.
    pub async fn expect(&mut self, call: &str, fragments: &[&str]) -> Result<()> {
        let reply = self.soap(call).await?;
        let fits = reply.starts_with(fragments[0]) && fragments.iter().all(|it| reply.contains(it));
        ensure!(fits, "{call} gave {reply:?}, and not {fragments:?}");
        Ok(())
    }

    /// `path` follows `/v1/`.
    pub async fn json(
        &mut self,
        (method, path): (&str, &str),
        key: Option<&str>,
        body: Bytes,
    ) -> Result<Response<Bytes>> {
        let mut head = Request::builder().method(method).uri(format!("/v1/{path}"));
        if let Some(key) = key {
            head = head.header("idempotency-key", key);
        }
        self.0.send(head, body).await
    }
}

fn parameters(operation: &str) -> &'static [&'static str] {
    match operation {
        "addVehicle" => {
            &["managerID", "vehicleNumber", "vehicleType", "vehicleID", "reservationPrice"]
        }
        "removeVehicle" | "listAvailableVehicle" => &["managerID", "vehicleID"],
        "updateReservation" => &["customerID", "vehicleID", "newStartDate", "newEndDate"],
        "findVehicle" => &["customerID", "vehicleType"],
        _ => RESERVE,
    }
}
