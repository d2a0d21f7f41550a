//! One look at every resource.

use anyhow::Result;
use futures::{StreamExt, stream};
use quorate_access::{Event, Finder, Target};

use crate::status::{Inquiry, Overview};

const RESOURCES_AT_ONCE_MAX: usize = 16;

pub struct Surveyor {
    finder: Finder,
    /// Empty for all.
    names: Vec<String>,
    /// Each with its resource's UID, which a local one lacks.
    inquiries: Vec<(String, Inquiry)>,
}

pub struct Survey {
    pub place: String,
    pub sightings: Result<Vec<Sighting>>,
}

pub struct Sighting {
    pub target: Target,
    pub overview: Result<Overview>,
    pub events: Result<Vec<Event>>,
}

impl Surveyor {
    pub fn new(finder: Finder, names: Vec<String>) -> Self {
        Self { finder, names, inquiries: Vec::new() }
    }

    pub async fn survey(&mut self) -> Survey {
        Survey { place: self.finder.place(), sightings: self.sight_all().await }
    }

    async fn sight_all(&mut self) -> Result<Vec<Sighting>> {
        let mut found = self.finder.find().await?;
        found.retain(|(it, _)| {
            self.names.is_empty() || self.names.iter().any(|name| name == it.name())
        });
        let mut earlier = std::mem::take(&mut self.inquiries);
        for (target, resource) in found {
            let id = format!("{} {} {}", target.kind(), target.name(), resource["metadata"]["uid"]);
            let kept = earlier.extract_if(.., |(of, _)| *of == id).next();
            self.inquiries.push(kept.unwrap_or((id, Inquiry::live(target))));
        }
        let sightings =
            Vec::from_iter(self.inquiries.iter_mut().map(|(_, inquiry)| sight(inquiry)));
        Ok(stream::iter(sightings).buffered(RESOURCES_AT_ONCE_MAX).collect().await)
    }
}

async fn sight(inquiry: &mut Inquiry) -> Sighting {
    let target = inquiry.target.clone();
    let (overview, events) = tokio::join!(Overview::take(inquiry), target.events());
    Sighting { overview, events: events.map_err(Into::into), target }
}
